"""Scoring files: hypotheses are joined to references by id."""

from collections.abc import Sequence
from pathlib import Path

from afterword.errors import InputError, counted, some
from afterword.formats.manifest import LINE_ID, read_manifest
from afterword.records import Utterance
from afterword.stats.comparison import Comparison, compare_scores
from afterword.stats.scoring import Scorer, ScoringOptions


def compare_files(
    reference: Path,
    hypotheses: Sequence[Path],
    options: ScoringOptions,
    columns: Sequence[str] | None = None,
    hypothesis_columns: Sequence[str] | None = None,
) -> Comparison:
    """Score each file of hypotheses, and compare them if there are several."""
    references = read_manifest(reference, ("text",), columns)
    scorer = Scorer.of(references, options, reference)
    scores = []
    for path, name in zip(hypotheses, _names(hypotheses), strict=True):
        rows = read_manifest(path, ("text",), hypothesis_columns, hypotheses=True)
        texts, notes = _join(references, rows, path)
        scores.append(scorer.score(texts, name, notes))
    return compare_scores(scorer, scores)


def _join(
    references: Sequence[Utterance], rows: Sequence[Utterance], path: Path
) -> tuple[list[str], list[str]]:
    by_line = [bool(side) and side[0].id == LINE_ID.format(1) for side in (references, rows)]
    if rows and by_line[0] != by_line[1]:
        lacking = "the references have" if by_line[0] else "it has"
        cause = f"cannot be joined to the references: {lacking} no ids. If lines do start with ids, give"
        raise InputError(f"{cause} {'--columns' if by_line[0] else '--hyp-columns'} id,text", path)
    if by_line[0] and any(
        row.text for side in (references[len(rows) :], rows[len(references) :]) for row in side
    ):
        cause = (
            f"has {counted(len(rows), 'line')} for {len(references):,} of references, and no ids to join by"
        )
        raise InputError(cause, path)
    texts = {row.id: row.text or "" for row in rows}
    ids = {reference.id for reference in references}
    if not by_line[0] and (unknown := [row.id for row in rows if row.id not in ids]):
        raise InputError(f"has ids that the references lack: {some(unknown)}", path)
    notes = ["The files have no ids, so their lines were matched by position."] if by_line[0] else []
    if not by_line[0] and (
        missing := [reference.id for reference in references if reference.id not in texts]
    ):
        notes.append(
            f"{path} lacks {counted(len(missing), 'utterance')}, counted as deleted: {some(missing)}."
        )
    return [texts.get(reference.id, "") for reference in references], notes


def _names(paths: Sequence[Path]) -> list[str]:
    for names in ([path.stem for path in paths], [str(path) for path in paths]):
        if len(set(names)) == len(names):
            return names
    return [f"{path} ({i})" for i, path in enumerate(paths, 1)]

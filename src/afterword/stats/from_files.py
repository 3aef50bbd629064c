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
    by_line, rows_by_line = (bool(side) and side[0].id == LINE_ID.format(1) for side in (references, rows))
    if rows and by_line != rows_by_line:
        lacking, option = ("the references have", "--columns") if by_line else ("it has", "--hyp-columns")
        cause = f"cannot be joined to the references: {lacking} no ids. If lines do start with ids, give"
        raise InputError(f"{cause} {option} id,text", path)
    texts = {row.id: row.text or "" for row in rows}
    joined = [texts.get(reference.id, "") for reference in references]
    if by_line:
        if any(row.text for row in (*references[len(rows) :], *rows[len(references) :])):
            sizes = f"{counted(len(rows), 'line')} for {len(references):,} of references"
            raise InputError(f"has {sizes}, and no ids to join by", path)
        return joined, ["The files have no ids, so their lines were matched by position."]
    ids = {reference.id for reference in references}
    if unknown := [row.id for row in rows if row.id not in ids]:
        raise InputError(f"has ids that the references lack: {some(unknown)}", path)
    if missing := [reference.id for reference in references if reference.id not in texts]:
        note = f"{path} lacks {counted(len(missing), 'utterance')}, counted as deleted: {some(missing)}."
        return joined, [note]
    return joined, []


def _names(paths: Sequence[Path]) -> list[str]:
    for names in ([path.stem for path in paths], [str(path) for path in paths]):
        if len(set(names)) == len(names):
            return names
    return [f"{path} ({i})" for i, path in enumerate(paths, 1)]

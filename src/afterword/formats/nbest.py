"""N-best lists with their scores: from `transcribe`'s manifests, from tables, and from Python."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from afterword.errors import InputError, warn
from afterword.formats import tables
from afterword.formats.cells import structured
from afterword.formats.manifest import Manifest, open_manifest
from afterword.formats.scored.entries import json_words
from afterword.formats.scored.tabular import ranked_rows
from afterword.formats.tables import column_key
from afterword.records import Hypothesis, Scores, Span, Transcript, Utterance, Word

MAX_NBEST = 10_000

_PARTS = Scores._fields[1:]
_NO_SCORES = dict.fromkeys(Scores._fields, 0)
_MOSTLY = 0.9


def read_lists(path: Path, columns: Sequence[str] | None = None) -> list[Transcript]:
    manifest = open_manifest(path, columns, hypotheses=True)
    if not manifest.rows:
        raise InputError("has no rows", path)
    lists = _from_cells(manifest) if manifest.has("nbest") else _from_rows(manifest)
    if (longest := max(len(each) for _, each in lists)) > MAX_NBEST:
        raise InputError(f"has a list of {longest:,} texts; the limit is {MAX_NBEST:,}", path)
    if longest == 1:
        warn(f"{path} has one text for each id, so there is nothing to choose from. See transcribe --nbest.")
    texts = _as_log_probabilities([each for _, each in lists], path)
    if not (manifest.has("nbest") or manifest.has("rank")):
        texts = [sorted(each, key=lambda one: -one.scores.total) for each in texts]
    return [
        Transcript(utterance, best._replace(alternatives=tuple(others)))
        for (utterance, _), (best, *others) in zip(lists, texts, strict=True)
    ]


def as_transcript(given: Any, name: str) -> Transcript:
    """Take a `Transcript`, a `Hypothesis`, or a list of pairs or mappings with text and score."""
    if isinstance(given, Transcript):
        return given
    if not isinstance(given, Hypothesis):
        if isinstance(given, str) or not isinstance(given, Sequence) or not 0 < len(given) <= MAX_NBEST:
            raise InputError(f"list {name} must hold 1 to {MAX_NBEST:,} pairs of text and score")
        best, *others = listed = [_hypothesis(each, None, None) for each in given]
        if any(math.isnan(each.scores.total) for each in listed):
            raise InputError(f"list {name} has a text without a score")
        given = best._replace(alternatives=tuple(others))
    return Transcript(Utterance(name), given)


def hypothesis_of(text: str, spans: Sequence[Span], scores: Scores, calibrated: bool = False) -> Hypothesis:
    words = (Word(span.text, *(math.nan if x is None else x for x in span[1:4])) for span in spans)
    return Hypothesis(text, tuple(words), scores, (), tuple(span.evidence for span in spans), calibrated)


def _from_cells(manifest: Manifest) -> list[tuple[Utterance, list[Hypothesis]]]:
    lists = []
    cells = zip(manifest.texts("text"), manifest.values("nbest"), manifest.values("words"), strict=True)
    for utterance, (line, _), (text, nbest, words) in zip(
        manifest.utterances(), manifest.rows, cells, strict=True
    ):
        listed = structured(nbest, "nbest", manifest.path, line) or [{"text": text or "", "score": 0}]
        if not isinstance(listed, list):
            raise InputError("nbest must be a list", manifest.path, line)
        first, *others = (_hypothesis(each, manifest.path, line) for each in listed)
        spans = json_words(structured(words, "words", manifest.path, line))
        if "".join(first.text.split()) == "".join([part for span in spans for part in span.text.split()]):
            first = hypothesis_of(
                first.text, [span._replace(text=span.text.strip()) for span in spans], first.scores
            )
        lists.append((utterance, [first, *others]))
    return lists


def _from_rows(manifest: Manifest) -> list[tuple[Utterance, list[Hypothesis]]]:
    texts, ids, path = manifest.required("text"), manifest.ids(unique=False), manifest.path
    parts = {column_key(name): name for name in manifest.names if column_key(name) in ("total", *_PARTS)}
    parts.pop("words", None)  # a manifest's are not a count
    own = {*parts.values(), *(name for each in ("text", "rank", "score") for name in manifest.names_of(each))}
    columns = {
        part: [tables.signed(cells.get(name), name, path, line) for line, cells in manifest.rows]
        for part, name in parts.items()
    }
    if manifest.has("score"):
        columns["total"] = manifest.numbers("score")
    totals = columns.setdefault("total", columns.get("acoustic", [math.nan] * len(ids)))
    columns.setdefault("acoustic", totals)
    scores = map(Scores, *(columns.get(name, itertools.repeat(0)) for name in Scores._fields))
    hypotheses = list(map(Hypothesis, texts, itertools.repeat(()), scores))
    lists = ranked_rows(manifest, ids, by_score=False)
    firsts = [manifest.rows[rows[0]] for rows in lists]
    shared = [
        row._replace(cells={name: x for name, x in row.cells.items() if name not in own}) for row in firsts
    ]
    utterances = Manifest(shared, path).utterances()
    return [(each, [hypotheses[i] for i in rows]) for each, rows in zip(utterances, lists, strict=True)]


def _hypothesis(given: Any, path: Path | None, line: int | None) -> Hypothesis:
    if isinstance(given, Hypothesis):
        return given._replace(alternatives=())
    if isinstance(given, str):
        given = {"text": given}
    elif isinstance(given, list | tuple) and len(given) == 2:
        given = {"text": given[0], "score": given[1]}
    if not (isinstance(given, Mapping) and isinstance(given.get("text"), str)):
        raise InputError(
            'a list holds pairs of text and score, or objects with "text" and "score"', path, line
        )
    named = {**given, **(given["scores"] if isinstance(given.get("scores"), Mapping) else {})}
    parts = {
        name: tables.signed(named[name], name, path, line)
        for name in ("score", *Scores._fields)
        if named.get(name) is not None and not isinstance(named[name], list)
    }
    total = parts.setdefault("total", parts.pop("score", parts.get("acoustic", math.nan)))
    return Hypothesis(given["text"], (), Scores(**_NO_SCORES | {"acoustic": total} | parts))  # type: ignore[arg-type]


def _as_log_probabilities(lists: list[list[Hypothesis]], path: Path) -> list[list[Hypothesis]]:
    totals = [[each.scores.total for each in listed] for listed in lists]
    several = [each for each in totals if len(each) > 1]
    if several and all(math.isnan(total) for each in several for total in each):
        warn(f"{path} has no scores, so each rank is taken to cost 1.")
        totals = [[-float(rank) for rank in range(len(each))] for each in totals]
    elif any(math.isnan(total) for each in several for total in each):
        raise InputError("has scores for some texts only. Give each one a score", path)
    elif several and all(min(each) > 0 and sum(each) < 1.01 for each in several):
        warn(f"The scores in {path} are taken to be probabilities.")
        totals = [[math.log(total) if total > 0 else 0.0 for total in each] for each in totals]
    elif len(several) > 2 and sum(
        each[0] == min(each) < max(each) and each[0] >= 0 for each in several
    ) > _MOSTLY * len(several):
        raise InputError("its best texts have the lowest scores, as costs do. Negate the scores", path)
    elif len(several) == len(lists):
        return lists
    return [
        [
            each._replace(scores=each.scores._replace(total=total, acoustic=total))
            if total != each.scores.total
            else each
            for each, total in zip(listed, (0.0 if math.isnan(x) else x for x in own), strict=True)
        ]
        for listed, own in zip(lists, totals, strict=True)
    ]

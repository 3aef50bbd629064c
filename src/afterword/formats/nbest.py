"""N-best lists with their scores: from `transcribe`'s manifests, from tables, and from Python."""

import itertools
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from afterword.errors import InputError, counted, warn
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
_MOSTLY, _LEAST_PROBABILITY = 0.9, 1e-9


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
    if manifest.has("rank"):
        passed = sum(each[0].scores.total < max(one.scores.total for one in each) for each in texts)
        if passed > (1 - _MOSTLY) * len(texts):
            warn(
                f"In {counted(passed, 'list')} of {path} the first rank lacks the best score. Scores decide."
            )
    elif not manifest.has("nbest"):
        texts = [sorted(each, key=lambda one: -one.scores.total) for each in texts]
    return [
        Transcript(utterance, best._replace(alternatives=tuple(others)))
        for (utterance, _), (best, *others) in zip(lists, texts, strict=True)
    ]


def as_transcripts(lists: Iterable[Any]) -> list[Transcript]:
    """Take transcripts, hypotheses, or lists of pairs or mappings with text and score."""
    given = list(lists)
    bare = {i: each for i, each in enumerate(given) if not isinstance(each, Transcript | Hypothesis)}
    for i, each in bare.items():
        if isinstance(each, str) or not isinstance(each, Sequence) or not 0 < len(each) <= MAX_NBEST:
            raise InputError(f"list {i} must hold 1 to {MAX_NBEST:,} pairs of text and score")
    parsed = [[listed_hypothesis(one, None, None) for one in each] for each in bare.values()]
    for i, (best, *others) in zip(bare, _as_log_probabilities(parsed, None), strict=True):
        given[i] = best._replace(alternatives=tuple(others))
    return [
        each if isinstance(each, Transcript) else Transcript(Utterance(str(i)), each)
        for i, each in enumerate(given)
    ]


def hypothesis_of(text: str, spans: Sequence[Span], scores: Scores) -> Hypothesis:
    words = (Word(span.text.strip(), *(math.nan if x is None else x for x in span[1:4])) for span in spans)
    return Hypothesis(text, tuple(words), scores, (), tuple(span.evidence for span in spans))


def _from_cells(manifest: Manifest) -> list[tuple[Utterance, list[Hypothesis]]]:
    lists = []
    cells = zip(manifest.texts("text"), manifest.values("nbest"), manifest.values("words"), strict=True)
    for utterance, (line, _), (text, nbest, words) in zip(
        manifest.utterances(), manifest.rows, cells, strict=True
    ):
        listed = structured(nbest, "nbest", manifest.path, line) or [{"text": text or "", "score": 0}]
        if not isinstance(listed, list):
            raise InputError("nbest must be a list", manifest.path, line)
        first, *others = (listed_hypothesis(each, manifest.path, line) for each in listed)
        spans = json_words(structured(words, "words", manifest.path, line))
        if "".join(first.text.split()) == "".join([part for span in spans for part in span.text.split()]):
            first = hypothesis_of(first.text, spans, first.scores)
        lists.append((utterance, [first, *others]))
    return lists


def _from_rows(manifest: Manifest) -> list[tuple[Utterance, list[Hypothesis]]]:
    texts, ids, path = manifest.required("text"), manifest.ids(unique=False), manifest.path
    parts = {column_key(name): name for name in manifest.names if column_key(name) in ("total", *_PARTS)}
    parts.pop("words", None)  # a manifest's are not a count
    own = {*parts.values(), *(name for each in ("text", "rank", "score") for name in manifest.names_of(each))}
    given = tables.with_decimal_points(
        *([row.get(name) for row in manifest.cells] for name in parts.values()), scores=True
    )
    columns = {
        part: [
            tables.signed(cell, name, path, row.line) for cell, row in zip(cells, manifest.rows, strict=True)
        ]
        for (part, name), cells in zip(parts.items(), given, strict=True)
    }
    if manifest.has("score"):
        columns["total"] = manifest.numbers("score")
    if "total" not in columns:
        sides = columns.get("acoustic", [math.nan] * len(ids)), columns.get("lm", itertools.repeat(0))
        columns["total"] = list(map(operator.add, *sides))
    columns.setdefault("acoustic", columns["total"])
    scores = map(Scores, *(columns.get(name, itertools.repeat(0)) for name in Scores._fields))
    hypotheses = list(map(Hypothesis, texts, itertools.repeat(()), scores))
    lists = ranked_rows(manifest, ids, by_score=False)
    firsts = [manifest.rows[rows[0]] for rows in lists]
    shared = [
        row._replace(cells={name: x for name, x in row.cells.items() if name not in own}) for row in firsts
    ]
    utterances = Manifest(shared, path).utterances()
    return [(each, [hypotheses[i] for i in rows]) for each, rows in zip(utterances, lists, strict=True)]


def listed_hypothesis(given: Any, path: Path | None, line: int | None) -> Hypothesis:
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
    total = parts.setdefault(
        "total", parts.pop("score", parts.get("acoustic", math.nan) + parts.get("lm", 0))
    )
    return Hypothesis(given["text"], (), Scores(**_NO_SCORES | {"acoustic": total} | parts))  # type: ignore[arg-type]


def _as_log_probabilities(lists: list[list[Hypothesis]], path: Path | None) -> list[list[Hypothesis]]:
    totals, source = [[each.scores.total for each in listed] for listed in lists], path or "the lists"
    several = [each for each in totals if len(each) > 1]
    # A total with a length reward in it can be positive, but a bare log-probability cannot.
    positive = several and min(map(min, several)) >= 0 and max(map(max, several)) > 0
    positive = positive and all(
        each.scores.total == each.scores.acoustic for listed in lists for each in listed
    )
    if several and all(math.isnan(total) for each in several for total in each):
        warn(f"There are no scores in {source}, so each rank is taken to cost 1.")
        totals = [[-float(rank) for rank in range(len(each))] for each in totals]
    elif any(math.isnan(total) for each in several for total in each):
        raise InputError("has scores for some texts only. Give each one a score", path)
    elif positive and max(map(max, several)) <= 1:
        warn(f"The scores in {source} are taken to be probabilities.")
        totals = [[math.log(max(total, _LEAST_PROBABILITY)) for total in each] for each in totals]
    elif positive and sum(each[0] == min(each) for each in several) > _MOSTLY * len(several):
        raise InputError("the first texts have the lowest scores, as with costs. Negate the scores", path)
    elif not any(math.isnan(each[0]) for each in totals):
        return lists
    return [
        [
            each._replace(scores=each.scores._replace(total=total, acoustic=total))
            for each, total in zip(listed, (0.0 if math.isnan(x) else x for x in own), strict=True)
        ]
        for listed, own in zip(lists, totals, strict=True)
    ]

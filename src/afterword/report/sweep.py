"""N-best lists with their errors and score parts, for the page to rank again as its sliders move."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError
from afterword.formats.nbest import listed_hypothesis
from afterword.fusion.candidates import Candidates
from afterword.fusion.weights import WEIGHED, Weights
from afterword.metrics.alignment import Rules
from afterword.metrics.corpus import Alignments, align_pair
from afterword.metrics.counts import ErrorCounter
from afterword.records import Scores, Transcript
from afterword.report.browser import spelled_edits
from afterword.report.wording import measure
from afterword.scoring.results import Score
from afterword.scoring.scorer import Basis

_MOST_TEXTS, _MOST_IN_A_LIST = 30_000, 100
_MOST_WORDS = 600_000  # in all texts, which have to be aligned
_SAMPLES, _LONGEST_SAMPLE = 30, 60  # lists that are shown with their texts; words
_ROUNDING = 0.05  # nats: how far totals in a file can be from their rounded parts
_LMS = ("lm", "neural_lm", "second_pass", "bias")  # a curve needs one of these


def rescored_candidates(
    score: Score, transcripts: Sequence[Transcript], weights: Weights
) -> Candidates | None:
    if not score.basis:
        return None
    lists = [[(each.text, each.scores) for each in transcript.nbest] for transcript in transcripts]
    ids = [each.id for each in transcripts]
    return Candidates(ids, score.basis.references.texts, lists, weights, "the test set")


def listed_candidates(score: Score) -> Candidates | None:
    """Take the lists that `transcribe --nbest` wrote. Their totals give away the weights."""
    if not (score.basis and score.oracle and score.ids):
        return None
    groups = score.basis.system.groups or ()
    rows = [
        u
        for u, group in enumerate(groups)
        if len(group) == 1 and isinstance(group[0].columns.get("nbest"), list)
    ]
    rows = rows[:: math.ceil(len(rows) * score.oracle.depth / _MOST_TEXTS) or 1]
    try:
        found = [
            [listed_hypothesis(each, None, None) for each in groups[u][0].columns["nbest"]] for u in rows
        ]
    except InputError:  # some other tool's lists
        return None
    scores = [each.scores for listed in found for each in listed]
    added = np.array([each.total - each.acoustic for each in scores])
    if not (scores and np.isfinite(added).all() and added.any()):
        return None
    weights = np.linalg.lstsq(parts := _parts(scores), added, rcond=None)[0]
    if np.abs(parts @ weights - added).max() > _ROUNDING:
        return None
    return Candidates(
        [score.ids[u] for u in rows],
        [score.basis.references.texts[u] for u in rows],
        [[(each.text, each.scores) for each in listed] for listed in found],
        Weights(**dict(zip(WEIGHED, weights.round(3).tolist(), strict=True))),
        str(score.name or "the system"),
    )


def sweep_data(candidates: Candidates, score: Score) -> dict[str, Any] | None:
    """`score` says how errors are counted. Totals are relative to each list's best."""
    basis: Basis | None = score.basis
    rows = _sample(candidates)
    if not (basis and rows):
        return None
    lists = [sorted(candidates.lists[u], key=lambda each: -each[1].total)[:_MOST_IN_A_LIST] for u in rows]
    tables = [_parts([scores for _, scores in listed]) for listed in lists]
    varied = np.any([np.ptp(table, axis=0) > 1e-6 for table in tables], axis=0)
    weights = {
        name: getattr(candidates.weights, name) or 0.0 for name, x in zip(WEIGHED, varied, strict=True) if x
    }
    curve = next((name for name in _LMS if name in weights), None)
    references = [candidates.references[u] for u in rows]
    tokenizer = basis.options.tokenizer(basis.references.languages)
    counter = ErrorCounter(references, tokenizer)
    if not (curve and counter.lengths.any()):
        return None
    made = iter(counter.of([(i, text) for i, listed in enumerate(lists) for text, _ in listed]))
    packed: list[dict[str, Any]] = [
        {
            "errors": [next(made) for _ in listed],
            "totals": [round(scores.total - listed[0][1].total, 3) for _, scores in listed],
            "parts": (table - table[0])[:, varied].T.round(3).tolist(),
        }
        for listed, table in zip(lists, tables, strict=True)
    ]
    column = list(weights).index(curve)
    short = [i for i, words in enumerate(counter.lengths.tolist()) if words <= _LONGEST_SAMPLE]
    for i in sorted(short, key=lambda i: -_sway(packed[i], column, weights[curve]))[:_SAMPLES]:
        said = tokenizer.lines([references[i]])
        written = tokenizer.for_hypotheses.lines([text for text, _ in lists[i]]).split("\n")
        aligned = Alignments.of([align_pair(said, text, Rules()) for text in written])
        edits = spelled_edits(aligned, range(len(aligned)))
        packed[i] |= {"id": candidates.ids[rows[i]], "references": aligned.references, "edits": edits}
    return {
        "weights": weights,
        "curve": curve,
        "measure": measure(score),
        "words": int(counter.lengths.sum()),
        "source": candidates.source,
        "lists": packed,
    }


def _sample(candidates: Candidates) -> list[int]:
    """Take every list, or evenly spaced ones."""
    rows = [u for u, listed in enumerate(candidates.lists) if listed]
    sizes = [min(len(candidates.lists[u]), _MOST_IN_A_LIST) for u in rows]
    words = sum(size * len(candidates.references[u].split()) for u, size in zip(rows, sizes, strict=True))
    return rows[:: math.ceil(max(sum(sizes) / _MOST_TEXTS, words / _MOST_WORDS)) or 1]


def _parts(scores: Sequence[Scores]) -> NDArray[np.float64]:
    columns = [Scores._fields.index(part) for part, _ in WEIGHED.values()]
    table: NDArray[np.float64] = np.array(scores, np.float64)[:, columns] * [
        sign for _, sign in WEIGHED.values()
    ]
    return table


def _sway(listed: dict[str, Any], column: int, weight: float) -> int:
    """How many different error counts win as the weight goes from zero to well past its value."""
    changes = np.linspace(-weight, max(weight, 0.5), 7)[:, None]
    winners = (np.array(listed["totals"]) + changes * listed["parts"][column]).argmax(1)
    return len({listed["errors"][i] for i in winners.tolist()})

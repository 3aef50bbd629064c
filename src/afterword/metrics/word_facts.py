"""Measures of what a file says about its words: their times and their confidences."""

import math
from dataclasses import dataclass

import numpy as np

from afterword.metrics.corpus import Alignments
from afterword.metrics.origins import Origins
from afterword.text.markup import SKIPPED

_TOLERANCE = 0.2  # seconds
_LEAST_PROBABILITY = (
    1e-7  # as in sclite, so that one word given as certain does not make the measure infinite
)


@dataclass(frozen=True)
class Timing:
    """How far off the boundaries of correct words are, in seconds."""

    words: int
    start_error: float  # mean absolute errors
    end_error: float
    median_error: float  # of starts and ends together, as are the rest
    shift: float  # the mean signed error: positive if the hypothesis is late
    within_tolerance: float
    tolerance: float = _TOLERANCE


@dataclass(frozen=True)
class Confidence:
    nce: float | None  # None if every word is right, or none is
    words: int


def measure_timing(alignments: Alignments, reference: Origins, hypothesis: Origins) -> Timing | None:
    starts, ends, words = [], [], 0
    for u, alignment in enumerate(alignments):
        if not (reference.spans[u] and hypothesis.spans[u]):
            continue
        ours = [-1, *reference.of(u, alignment.reference).tolist(), -1]
        theirs = [-1, *hypothesis.of(u, alignment.hypothesis).tolist(), -1]
        for kind, i, j in alignment.columns():
            if kind != "equal" or SKIPPED in (alignment.reference[i], alignment.hypothesis[j]):
                continue
            a, b = reference.spans[u][ours[i + 1]], hypothesis.spans[u][theirs[j + 1]]
            if a.start is None or a.end is None or b.start is None or b.end is None:
                continue
            words += 1
            # "$5" is two words with one start and one end, so only outer boundaries are compared.
            if ours[i] != ours[i + 1] and theirs[j] != theirs[j + 1]:
                starts.append(b.start - a.start)
            if ours[i + 1] != ours[i + 2] and theirs[j + 1] != theirs[j + 2]:
                ends.append(b.end - a.end)
    if not (starts and ends):
        return None
    both = np.array(starts + ends)
    figures = np.abs(starts).mean(), np.abs(ends).mean(), np.median(np.abs(both)), both.mean()
    return Timing(words, *map(float, (*figures, (np.abs(both) <= _TOLERANCE + 1e-9).mean())))


def measure_confidence(alignments: Alignments, hypothesis: Origins) -> Confidence | None:
    """Return the normalized cross entropy, if every word has a confidence that is a probability."""
    given, right = [], []
    for u, alignment in enumerate(alignments):
        spans = hypothesis.spans[u]
        if alignment.hypothesis and spans:
            wrong = {edit.hypothesis for edit in alignment.edits if edit.kind != "delete"}
            for j, source in enumerate(hypothesis.of(u, alignment.hypothesis).tolist()):
                if alignment.hypothesis[j] != SKIPPED:
                    given.append(spans[source].confidence)
                    right.append(j not in wrong)
    confidences, correct = np.array(given, np.float64), np.array(right, np.bool_)
    if not len(confidences) or not ((confidences >= 0) & (confidences <= 1.001)).all():
        return None
    rate = float(correct.mean())
    if rate in (0, 1):
        return Confidence(None, len(correct))
    prior = -rate * math.log(rate) - (1 - rate) * math.log(1 - rate)
    of_the_truth = np.maximum(np.where(correct, confidences, 1 - confidences), _LEAST_PROBABILITY)
    return Confidence(1 + float(np.log(of_the_truth).mean()) / prior, len(correct))

"""How well words' confidences tell the right ones from the wrong."""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.records import MAX_PROBABILITY

Probabilities: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]

_LEAST_PROBABILITY = 1e-7  # as in sclite, so that one word given as certain does not make NCE infinite
_BINS = 10
_REVIEWED = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)


class Bin(NamedTuple):
    """The words whose confidence is from `low` up to `high`."""

    low: float
    high: float
    words: int
    confidence: float  # their mean
    accuracy: float


class Review(NamedTuple):
    """What reading every word with a confidence of `threshold` or less would find."""

    threshold: float
    reviewed: float  # the share of the words written
    caught: float  # the share of the wrong ones
    errors_caught: float  # the share of all errors; a deleted word has no confidence to flag it


@dataclass(frozen=True)
class Confidence:
    """The measures of ranking, and NCE, are None if every word is right or none is."""

    nce: float | None
    auroc: float | None
    auprc: float | None  # of finding the right words
    auprc_errors: float | None  # of finding the wrong ones
    ece: float
    words: int
    wrong: int
    reliability: tuple[Bin, ...]
    review: tuple[Review, ...]
    calibrated: bool | None = None  # as the file says, if it does


def are_probabilities(confidences: Probabilities) -> bool:
    return bool(len(confidences) and ((confidences >= 0) & (confidences <= MAX_PROBABILITY)).all())


def measure_confidence(
    confidences: Probabilities, correct: Flags, deletions: int = 0, calibrated: bool | None = None
) -> Confidence:
    confidences, words, wrong = confidences.clip(0, 1), len(correct), int((~correct).sum())
    bins = _reliability(confidences, correct)
    ece = sum(each.words * abs(each.confidence - each.accuracy) for each in bins) / words
    if wrong in (0, words):
        return Confidence(None, None, None, None, ece, words, wrong, bins, (), calibrated)
    losses = -np.log(np.where(correct, confidences, 1 - confidences).clip(_LEAST_PROBABILITY))
    prior = -sum(share * math.log(share) for share in (wrong / words, 1 - wrong / words))
    # Words of equal confidence cannot be told apart, so they count as one step of every curve.
    levels, level = np.unique(confidences, return_inverse=True)
    rights, wrongs = np.bincount(level, correct), np.bincount(level, ~correct)
    reviewed, caught = (rights + wrongs).cumsum() / words, wrongs.cumsum()
    steps = dict.fromkeys(int(np.abs(reviewed - share).argmin()) for share in _REVIEWED)
    review = ((levels[i], reviewed[i], caught[i] / wrong, caught[i] / (wrong + deletions)) for i in steps)
    return Confidence(
        1 - float(losses.mean()) / prior,
        float(rights @ (caught - wrongs / 2)) / (wrong * (words - wrong)),
        _average_precision(rights[::-1], wrongs[::-1]),
        _average_precision(wrongs, rights),
        ece,
        words,
        wrong,
        bins,
        tuple(Review(*map(float, each)) for each in review),
        calibrated,
    )


def _average_precision(wanted: NDArray[np.generic], others: NDArray[np.generic]) -> float:
    found, passed = wanted.cumsum(), others.cumsum()
    return float(wanted @ (found / (found + passed)) / found[-1])


def _reliability(confidences: Probabilities, correct: Flags) -> tuple[Bin, ...]:
    bins = np.minimum((confidences * _BINS + 1e-9).astype(np.intp), _BINS - 1)
    sums = zip(*(np.bincount(bins, each).tolist() for each in (None, confidences, correct)), strict=True)
    return tuple(
        Bin(i / _BINS, (i + 1) / _BINS, words, stated / words, right / words)
        for i, (words, stated, right) in enumerate(sums)
        if words
    )

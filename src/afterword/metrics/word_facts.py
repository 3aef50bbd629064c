"""Measures of what a file says about its words: their times and their confidences."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.metrics.alignment import DELETE, INSERT
from afterword.metrics.corpus import Alignments
from afterword.metrics.origins import Origins
from afterword.records import Span
from afterword.text.markup import SKIPPED

_TOLERANCE = 0.2  # seconds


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


class Judged(NamedTuple):
    """One row for each normalized word of the hypotheses."""

    spans: list[Span]  # that they came from
    correct: NDArray[np.bool_]
    utterances: NDArray[np.intp]
    places: NDArray[np.intp]  # in the reference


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


def judge_words(alignments: Alignments, hypothesis: Origins) -> Judged:
    """Mark each word of the hypotheses that came from a file's own words."""
    heard = [line.split() for line in alignments.hypotheses]
    sizes = np.fromiter(map(len, heard), np.intp, len(heard))
    utterances, kinds, _, at = alignments.edits.T
    at = at + (np.cumsum(sizes) - sizes)[utterances]  # among all words
    owners, correct = np.repeat(np.arange(len(heard)), sizes), np.ones(sizes.sum(), np.bool_)
    correct[at[kinds != DELETE]] = False
    # A word's place is its own, plus the deletions so far, less the insertions.
    deleted, inserted = (
        np.bincount(at[kinds == kind], minlength=len(owners) + 1) for kind in (DELETE, INSERT)
    )
    places = np.arange(len(owners)) + np.cumsum(deleted - inserted)[:-1]
    places = (places - (np.cumsum(alignments.lengths) - alignments.lengths)[owners]).clip(0)
    spans: list[Span | None] = []
    for u, (words, own) in enumerate(zip(heard, hypothesis.spans, strict=False)):
        sources = map(own.__getitem__, hypothesis.of(u, words).tolist()) if own else [None] * len(words)
        spans += [None if word == SKIPPED else span for word, span in zip(words, sources, strict=True)]
    kept = np.flatnonzero([span is not None for span in spans])
    return Judged(list(filter(None, spans)), correct[kept], owners[kept], places[kept])

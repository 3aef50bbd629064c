"""The commonest errors."""

import heapq
from collections import Counter
from typing import NamedTuple

from afterword.metrics.alignment import DELETE, INSERT, KINDS
from afterword.metrics.corpus import Alignments

Counts = Counter[tuple[str, str]]


class Mistake(NamedTuple):
    reference: str  # empty for an insertion
    hypothesis: str  # empty for a deletion
    times: int


class Confusions(NamedTuple):
    substitutions: list[Mistake]
    deletions: list[Mistake]
    insertions: list[Mistake]


def count_confusions(alignments: Alignments) -> list[Counts]:
    """Return the errors of each kind."""
    mistakes: list[list[tuple[str, str]]] = [[] for _ in KINDS]
    utterances, *edits = alignments.edits.T.tolist()
    for (said, written), kind, i, j in zip(alignments.words_of(utterances), *edits, strict=True):
        mistakes[kind].append(("" if kind == INSERT else said[i], "" if kind == DELETE else written[j]))
    return list(map(Counter, mistakes))


def top_confusions(counts: list[Counts], most: int) -> Confusions:
    tops = (heapq.nsmallest(most, each.items(), key=lambda item: (-item[1], item[0])) for each in counts)
    return Confusions(*([Mistake(*pair, times) for pair, times in each] for each in tops))

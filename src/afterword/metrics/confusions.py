"""The commonest errors."""

from collections import Counter
from typing import NamedTuple

from afterword.metrics.alignment import DELETE, INSERT, KINDS
from afterword.metrics.corpus import Alignments

Ranking = list[tuple[tuple[str, str], int]]


class Mistake(NamedTuple):
    reference: str  # empty for an insertion
    hypothesis: str  # empty for a deletion
    times: int


class Confusions(NamedTuple):
    substitutions: list[Mistake]
    deletions: list[Mistake]
    insertions: list[Mistake]


def rank_confusions(alignments: Alignments) -> list[Ranking]:
    """Return the errors of each kind, commonest first."""
    mistakes: list[list[tuple[str, str]]] = [[] for _ in KINDS]
    references, hypotheses, current = alignments.references, alignments.hypotheses, -1
    for utterance, kind, i, j in zip(*alignments.edits.T.tolist(), strict=True):
        if utterance != current:
            said, written, current = references[utterance].split(), hypotheses[utterance].split(), utterance
        mistakes[kind].append(("" if kind == INSERT else said[i], "" if kind == DELETE else written[j]))
    return [sorted(Counter(each).items(), key=lambda item: (-item[1], item[0])) for each in mistakes]


def top_confusions(rankings: list[Ranking], most: int) -> Confusions:
    return Confusions(*([Mistake(*pair, times) for pair, times in each[:most]] for each in rankings))

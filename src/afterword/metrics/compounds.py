"""Runs of words that the other side writes as one: "data base" for "database"."""

import itertools
import operator
from collections.abc import Set as AbstractSet

from afterword.metrics.alignment import Words

MOST_PARTS = 4


def closed_up(parts: Words) -> str | None:
    """Digits are never joined: "5 6" is not 56."""
    if any(a[-1].isdigit() and not b[0].isalpha() for a, b in itertools.pairwise(parts)):
        return None
    return "".join(parts)


def may_have_compounds(words: Words, other_side: AbstractSet[str]) -> bool:
    runs = words
    for size in range(1, MOST_PARTS):
        if not other_side.isdisjoint(runs := list(map(operator.add, runs, words[size:]))):
            return True
    return False

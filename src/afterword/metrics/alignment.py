"""The edits that turn a reference into a hypothesis."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rapidfuzz.distance import Levenshtein

from afterword.errors import InputError

Words = Sequence[str]

KINDS = ("replace", "delete", "insert")
REPLACE, DELETE, INSERT = range(3)  # the kinds, in arrays
COSTS = {"unit": (1, 1), "sclite": (4, 3)}  # of a substitution, and of a deletion or insertion

_LONG = 1000  # words
_WORDS_PER_ERROR = 4  # a guess, which narrows the search and cannot change its result


@dataclass(frozen=True)
class Rules:
    """What an alignment may do, and at what cost."""

    costs: str = "unit"
    merge_compounds: bool = False
    fragments: bool = False

    def __post_init__(self) -> None:
        if self.costs not in COSTS:
            raise InputError(f"there are no costs {self.costs!r}. Use one of: {', '.join(COSTS)}")


class Edit(NamedTuple):
    kind: str  # one of KINDS
    reference: int  # the position in each sequence
    hypothesis: int


class Alignment(NamedTuple):
    """Where a text offered choices, its words here are the ones chosen."""

    reference: Words
    hypothesis: Words
    edits: Sequence[Edit]

    def columns(self) -> Iterator[Edit]:
        """Yield the edits and, as kind "equal", the matches between them."""
        i = j = 0
        for edit in (*self.edits, Edit("", len(self.reference), 0)):
            for _ in range(edit.reference - i):
                yield Edit("equal", i, j)
                i, j = i + 1, j + 1
            if edit.kind:
                yield edit
                i, j = i + (edit.kind != "insert"), j + (edit.kind != "delete")


def unit_edits(reference: Words, hypothesis: Words) -> list[tuple[str, int, int]]:
    """Return a shortest list of edits, in memory linear in the input."""
    if len(reference) < _LONG:
        found: Any = Levenshtein.editops(reference, hypothesis)
    else:
        found = Levenshtein.editops(
            *_numbered(reference, hypothesis), score_hint=len(reference) // _WORDS_PER_ERROR
        )
    return found.as_list()  # type: ignore[no-any-return]


def unit_alignment(reference: Words, hypothesis: Words) -> Alignment:
    return Alignment(reference, hypothesis, list(map(Edit._make, unit_edits(reference, hypothesis))))


def distance(reference: Words, hypothesis: Words) -> int:
    if len(reference) < _LONG:
        return Levenshtein.distance(reference, hypothesis)
    return Levenshtein.distance(
        *_numbered(reference, hypothesis), score_hint=len(reference) // _WORDS_PER_ERROR
    )


def _numbered(reference: Words, hypothesis: Words) -> tuple[Sequence[Hashable], Sequence[Hashable]]:
    """Common words come early and get the numbers under 256, which RapidFuzz looks up without hashing."""
    if isinstance(reference, str):  # a character a word already
        return reference, hypothesis
    ids: defaultdict[str, int] = defaultdict(itertools.count(1).__next__)
    return list(map(ids.__getitem__, reference)), list(map(ids.get, hypothesis, itertools.repeat(0)))

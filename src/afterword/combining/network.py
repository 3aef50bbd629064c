"""Lining up several systems' words in slots, one system after another."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from afterword.metrics.alignment import Words, distance, unit_alignment, unit_edits

_MOST_CELLS = 100_000  # between two anchors. Beyond that the texts are unrelated, and any alignment will do
_OTHER_WORD = 1.3  # against 1 for a word beside no word

Pair = tuple[int | None, int | None]  # a slot and a word


class Slot(NamedTuple):
    votes: dict[str, list[tuple[int, int]]]  # by word: each system that has it, and where

    @property
    def filled(self) -> int:
        return sum(map(len, self.votes.values()))


def line_up(texts: Sequence[Words]) -> list[Slot]:
    """The systems that are most like the others go first, so that an odd one cannot set the frame."""
    apart = [0] * len(texts)
    for a, b in itertools.combinations(range(len(texts)), 2):
        errors = distance(texts[a], texts[b])
        apart[a], apart[b] = apart[a] + errors, apart[b] + errors
    order = sorted(range(len(texts)), key=apart.__getitem__)
    slots = [Slot({word: [(first, j)]}) for first in order[:1] for j, word in enumerate(texts[first])]
    for done, system in enumerate(order[1:], 1):
        words, old, slots = texts[system], slots, []
        for i, j in list(_pairs(old, words, done)):
            slots.append(slot := Slot({}) if i is None else old[i])
            if j is not None:
                slot.votes.setdefault(words[j], []).append((system, j))
    return slots


def _pairs(slots: Sequence[Slot], words: Words, systems: int) -> Iterator[Pair]:
    """Runs of words that match the leading ones are anchors. Only the gaps between them need a search."""
    usual = [i for i, slot in enumerate(slots) if systems <= 2 or 2 * slot.filled >= systems]
    anchors: list[tuple[int, int]] = []
    i = j = 0
    for kind, at, _ in [*unit_edits([_leader(slots[k]) for k in usual], words), ("", len(usual), 0)]:
        # A match beside an edit is left to the search.
        first, last = i + (i + j > 0), at - bool(kind)
        anchors += zip(usual[first : max(first, last)], itertools.count(j + first - i))
        i, j = at + (kind != "insert"), j + at - i + (kind != "delete")
    for (a, c), (b, d) in itertools.pairwise([(-1, -1), *anchors, (len(slots), len(words))]):
        if b - a > 1 or d - c > 1:
            for slot, word in _search(slots[a + 1 : b], words[c + 1 : d], systems):
                yield None if slot is None else a + 1 + slot, None if word is None else c + 1 + word
        if b < len(slots):
            yield b, d


def _leader(slot: Slot) -> str:
    votes = slot.votes
    return next(iter(votes)) if len(votes) == 1 else max(votes, key=lambda word: len(votes[word]))


def _search(slots: Sequence[Slot], words: Words, systems: int) -> list[Pair]:
    """Find the alignment that disagrees least with the systems so far."""
    if not (slots and words) or len(slots) * len(words) > _MOST_CELLS:
        columns = unit_alignment(list(map(_leader, slots)), words).columns()
        return [(None if kind == "insert" else i, None if kind == "delete" else j) for kind, i, j in columns]
    rows = [[float(systems * j) for j in range(len(words) + 1)]]
    steps: list[list[Pair]] = [[(None, j - 1) for j in range(len(words) + 1)]]
    for i, slot in enumerate(slots):
        above, filled = rows[-1], slot.filled
        unheard = systems - filled + _OTHER_WORD * filled
        row = [above[0] + filled]
        taken: list[Pair] = [(i, None)]
        for j, word in enumerate(words):
            joined = above[j] + unheard - _OTHER_WORD * len(slot.votes.get(word, ()))
            passed, added = above[j + 1] + filled, row[j] + systems
            row.append(cost := min(joined, passed, added))
            taken.append((i, j) if cost == joined else (i, None) if cost == passed else (None, j))
        rows.append(row)
        steps.append(taken)
    path, i, j = [], len(slots), len(words)
    while i or j:
        path.append(step := steps[i][j])
        i, j = i - (step[0] is not None), j - (step[1] is not None)
    return path[::-1]

"""Texts as word graphs: choices, optional words, compounds and fragments are all branches."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records
from afterword.metrics.alignment import COSTS, Rules, Words
from afterword.metrics.compounds import MOST_PARTS, closed_up
from afterword.metrics.graph_search import ITEM, NEVER, NOT_A_JOIN
from afterword.text import markup

SCALE = 1 << 24  # of costs, so that an empty branch can cost next to nothing and only lose ties

_OPTIONAL_SHARE = 2 / 3  # of a deletion, as in sclite; if it were free, any word would turn into an insertion
_NO_WORD = -1
_MARKS = frozenset(markup.MARKS)


class Graph(NamedTuple):
    items: Records
    words: list[Words]  # what each item stands for: nothing, a word, or the parts of a compound
    optional: Collection[int]

    def cuts(self) -> list[int]:
        """Return the items that every path passes through."""
        return [0, *np.flatnonzero(_on_every_path(self.items)).tolist()]


def _on_every_path(items: Records) -> NDArray[np.bool_]:
    """Mark the items after the start that no branch reaches past."""
    return np.append(False, items["reach"][:-1] == np.arange(1, len(items)))


def chain(length: int, costs: str) -> Records:
    """Return the items of a plain text, with the words left to fill in."""
    items, places = np.zeros(length + 1, ITEM), np.arange(length + 1)
    items["miss"], items["skip"] = (cost * SCALE for cost in COSTS[costs])
    items["before"], items["other"] = np.maximum(places - 1, 0), NOT_A_JOIN
    items["sure"], items["reach"] = places, np.minimum(places + 1, length)
    return items


def build_graphs(reference: Words, hypothesis: Words, rules: Rules) -> tuple[Graph, Graph]:
    ids: dict[str, int] = {}
    return _Builder(rules, ids, set(hypothesis)).build(reference), _Builder(rules, ids, set(reference)).build(
        hypothesis
    )


class _Builder:
    def __init__(self, rules: Rules, ids: dict[str, int], other_side: Collection[str]) -> None:
        self._rules, self._ids, self._other_side = rules, ids, other_side
        self._miss, self._skip = (cost * SCALE for cost in COSTS[rules.costs])
        self._items = [(_NO_WORD, NEVER, NEVER, 0, NOT_A_JOIN, 0, 0)]
        self._words: list[Words] = [()]
        self._optional: set[int] = set()

    def build(self, words: Words) -> Graph:
        if self._rules == Rules(self._rules.costs) and _MARKS.isdisjoint(words):
            items = chain(len(words), self._rules.costs)
            items["word"] = [_NO_WORD, *[self._ids.setdefault(word, len(self._ids)) for word in words]]
            return Graph(items, [(), *zip(words)], ())
        at, optional = 0, False
        choices: list[tuple[int, list[int]]] = []  # each open one's start, and its finished branches' ends
        run: list[tuple[str, int]] = []  # the plain words just passed, each with the item before it
        for word in (*words, *[markup.CLOSE] * words.count(markup.OPEN)):
            if word not in _MARKS:
                run = [*run[1 - MOST_PARTS :], (word, at)]
                at = self._word(run, optional)
                continue
            run = []
            if word in (markup.OPTIONAL, markup.END_OPTIONAL):
                optional = word == markup.OPTIONAL
            elif word == markup.OPEN:
                choices.append((at, []))
            elif choices:
                start, ends = choices[-1]
                ends.append(self._add(None, (), at, 1, NEVER) if at == start else at)
                at = start if word == markup.OR else self._join(choices.pop()[1])
        return self._finish()

    def _word(self, run: list[tuple[str, int]], optional: bool) -> int:
        word, at = run[-1]
        ends = [
            self._add(word, (word,), at, round(self._skip * (_OPTIONAL_SHARE if optional else 1)), self._miss)
        ]
        if optional:
            self._optional.add(ends[0])
        if self._rules.fragments and (stem := word.strip("-")) not in (word, ""):
            fits = str.startswith if word.endswith("-") else str.endswith
            wholes = sorted(whole for whole in self._other_side if whole != word and fits(whole, stem))
            ends += [self._add(whole, (word,), at, NEVER, NEVER) for whole in wholes]
        for first in range(len(run) - 1 if self._rules.merge_compounds else 0):
            parts = [part for part, _ in run[first:]]
            if "".join(parts) in self._other_side and (whole := closed_up(parts)):
                ends.append(self._add(whole, parts, run[first][1], NEVER, NEVER))
        return self._join(ends)

    def _join(self, ends: list[int]) -> int:
        at = ends[0]
        for end in ends[1:]:
            at = self._add(None, (), at, NEVER, NEVER, end)
        return at

    def _add(
        self, key: str | None, words: Words, before: int, skip: int, miss: int, other: int = NOT_A_JOIN
    ) -> int:
        word = _NO_WORD if key is None else self._ids.setdefault(key, len(self._ids))
        self._items.append((word, skip, miss, before, other, 0, 0))
        self._words.append(words)
        return len(self._items) - 1

    def _finish(self) -> Graph:
        items = np.array(self._items, ITEM)
        places = np.arange(len(items))
        reach = places.copy()
        np.maximum.at(reach, items["before"], places)
        np.maximum.at(reach, np.where(items["other"] == NOT_A_JOIN, places, items["other"]), places)
        items["reach"] = np.maximum.accumulate(reach)
        items["sure"] = np.cumsum(_on_every_path(items) & (items["skip"] == self._skip))
        return Graph(items, self._words, self._optional)

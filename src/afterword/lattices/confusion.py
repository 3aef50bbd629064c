"""Confusion networks: a lattice's words lined up in slots, each with its probability.

All paths are aligned at once with a guess at the text, by an edit distance that is averaged where paths meet.
The guess is then replaced by each slot's likeliest word, until it holds. It needs no times.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records, hot, kernel
from afterword.errors import InputError
from afterword.lattices.graph import MAX_CELLS, NO_WORD, Values, best_path, sweeps
from afterword.records import Word
from afterword.text.scripts import join_words

_MATCH, _EXTRA, _MISSING = range(3)
_TIE = 1e-5  # so that a word takes an empty slot where it can
_ROUNDS = 5
_PART_NODES = 100
_LEAST_SHOWN = 1e-5


class Slot(NamedTuple):
    start: float
    end: float
    choices: tuple[tuple[str, float], ...]  # likeliest first, and adding up to 1; "" is no word


@dataclass(frozen=True)
class ConfusionNetwork:
    slots: tuple[Slot, ...]

    @property
    def words(self) -> tuple[Word, ...]:
        """Each slot's likeliest word, with its posterior as the confidence."""
        likeliest = ((*slot.choices[0], slot) for slot in self.slots)
        return tuple(Word(word, slot.start, slot.end, round(p, 4)) for word, p, slot in likeliest if word)

    @property
    def text(self) -> str:
        return join_words(word.word for word in self.words)


class _Tables(NamedTuple):
    guess: NDArray[np.int64]  # [slots], with an empty slot around each word
    distance: Values  # [nodes + 1, slots + 1]; the last row is for the arc at hand
    flow: Values  # the same shape: the probability that an alignment passes here
    steps: NDArray[np.int64]  # [slots + 1], of the arc at hand
    mass: Values  # [slots, words]
    spans: Values  # [slots, 2]: start and end, times their words' mass


def confusion_network(arcs: Records, scores: Values, times: Values, words: Sequence[str]) -> ConfusionNetwork:
    slots: list[Slot] = []
    for first, last in itertools.pairwise(_cuts(arcs, len(times))):
        rows = slice(*np.searchsorted(arcs["target"], [first, last], "right"))
        part = arcs[rows].copy()
        part["source"] -= first
        part["target"] -= first
        used, local = np.unique(np.append(NO_WORD, part["word"]), return_inverse=True)
        part["word"] = local[1:]
        slots += _slots(part, scores[rows], times[first : last + 1], [words[i] for i in used.tolist()])
    return ConfusionNetwork(tuple(slots))


def _cuts(arcs: Records, nodes: int) -> list[int]:
    """Choose nodes that every path goes through, so that the work grows with the length, not its square."""
    passing = np.bincount(arcs["source"] + 1, minlength=nodes) - np.bincount(arcs["target"], minlength=nodes)
    cuts = [0]
    for node in np.flatnonzero(passing.cumsum() == 0).tolist():
        if node - cuts[-1] >= _PART_NODES or node == nodes - 1:
            cuts.append(node)
    return cuts


def _slots(arcs: Records, scores: Values, times: Values, words: Sequence[str]) -> Iterator[Slot]:
    ahead, _ = sweeps(arcs, scores, len(times), add_up=True)
    shares = np.exp(ahead[arcs["source"]] + scores - ahead[arcs["target"]])
    chosen = arcs["word"][best_path(arcs, scores, len(times))]
    for _ in range(_ROUNDS):
        guess = np.zeros(2 * np.count_nonzero(chosen) + 1, np.int64)
        guess[1::2] = chosen[chosen != NO_WORD]
        if 2 * len(guess) * max(len(times), len(words)) > MAX_CELLS:
            raise InputError("a lattice is too dense for a confusion network. Prune it first")
        distance, flow = np.zeros((2, len(times) + 1, len(guess) + 1))
        distance[0, 1:], flow[-2, -1] = np.cumsum(guess != NO_WORD), 1
        mass, spans = np.zeros((len(guess), len(words))), np.zeros((len(guess), 2))
        _line_up(
            arcs,
            shares,
            times,
            _Tables(guess, distance, flow, np.zeros(len(guess) + 1, np.int64), mass, spans),
        )
        spoken = mass.sum(1)
        mass[:, NO_WORD] = 1 - spoken
        if np.array_equal(chosen := mass.argmax(1), guess):
            break
    kept = spoken >= _LEAST_SHOWN
    mass, edges = mass[kept].clip(0, 1), (spans[kept] / spoken[kept, None]).round(3).tolist()
    rows, columns = np.nonzero(mass >= _LEAST_SHOWN)
    ranked = sorted(zip(rows.tolist(), (-mass[rows, columns]).tolist(), columns.tolist(), strict=True))
    for row, choices in itertools.groupby(ranked, lambda each: each[0]):
        yield Slot(edges[row][0], edges[row][1], tuple([(words[word], -p) for _, p, word in choices]))


@hot
def _align(tables: _Tables, source: int, word: int) -> None:
    """Fill the scratch row with the distances after one more arc, and note the steps taken."""
    before, after, guess = tables.distance[source], tables.distance[-1], tables.guess
    extra = 1 + _TIE if word != NO_WORD else 0.0
    after[0], tables.steps[0] = before[0] + extra, _EXTRA
    for j in range(1, len(after)):
        matched, passed = before[j - 1] + (word != guess[j - 1]), before[j] + extra
        after[j] = min(matched, passed, after[j - 1] + (guess[j - 1] != NO_WORD))
        tables.steps[j] = _MATCH if after[j] == matched else _EXTRA if after[j] == passed else _MISSING


@kernel("the lattice tools")
def _line_up(arcs: Records, shares: Values, times: Values, tables: _Tables) -> None:
    """`shares` holds each arc's part of the probability that reaches its target."""
    distance, flow, width = tables.distance, tables.flow, len(tables.steps)
    for i in range(len(arcs)):
        _align(tables, arcs[i].source, arcs[i].word)
        for j in range(width):
            distance[arcs[i].target, j] += shares[i] * distance[-1, j]
    for i in range(len(arcs) - 1, -1, -1):
        arc, carried = arcs[i], 0.0
        _align(tables, arc.source, arc.word)
        for j in range(width - 1, -1, -1):
            carried += shares[i] * flow[arc.target, j]
            if tables.steps[j] == _MISSING or not carried:
                continue
            flow[arc.source, j - (tables.steps[j] == _MATCH)] += carried
            if tables.steps[j] == _MATCH and arc.word != NO_WORD:
                tables.mass[j - 1, arc.word] += carried
                tables.spans[j - 1, 0] += carried * times[arc.source]
                tables.spans[j - 1, 1] += carried * times[arc.target]
            carried = 0.0

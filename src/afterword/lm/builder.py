"""Building an automaton from n-grams in any order: what ARPA files, tries, mixing and pruning all end in."""

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records, index, kernel, read_only
from afterword.errors import InputError
from afterword.formats.files import PathLike
from afterword.lm.automaton import ARC, STATE, Automaton, back_off
from afterword.lm.lanes import find_all, new_lanes
from afterword.lm.listing import Listed, list_ngrams
from afterword.lm.rows import Rows, sort_rows
from afterword.lm.vocabulary import EMPTY_CONTEXT, LN10, MAX_NGRAMS, UNKNOWN
from afterword.threads import in_order, slices

Piece = TypeVar("Piece")

_CONTEXT, _WORD, _LOGP, _BACKOFF = range(4)  # a row's columns: an index into the order below, an id, floats
_MISSING_LOGP = -100 * LN10  # what KenLM gives an <unk> that a file lacks
LEAST_MASS = 1e-7  # below this, float32 cannot tell what a context's n-grams leave over
_PURPOSE = "the n-gram builder"


class Builder:
    """Takes one order after another, from the unigrams up.

    With `derived`, the n-grams come from other models: repeats are dropped, and back-off weights are worked
    out so that each context's probabilities sum to 1.
    """

    def __init__(self, words: list[str], source: PathLike | None = None, *, derived: bool = False) -> None:
        self._words, self._source, self._derived = words, source, derived
        self.counts: list[int] = []
        self._arcs, self._states = np.empty(0, ARC), np.array([(0, 0, 0), (len(words), 0, 0)], STATE)
        self._first_states = [EMPTY_CONTEXT]  # that each order's arcs leave
        self._backoff = np.empty(0, np.float32)  # of the last order, whose states wait for the next

    @property
    def automaton(self) -> Automaton:
        return Automaton(read_only(self._arcs[:]), read_only(self._states[:]))

    def add(self, pieces: Iterable[Piece], listed_in: Callable[[Piece], Listed]) -> int:
        """Add the next order. `listed_in` runs on threads. Return how many n-grams the pieces held."""
        found = in_order(lambda piece: self._rows(listed_in(piece)), pieces)
        rows = np.concatenate([np.empty((0, 4), np.int32), *found])
        if len(self._arcs) + len(rows) > MAX_NGRAMS:
            raise InputError(f"the model has over {MAX_NGRAMS:,} n-grams, which is the limit", self._source)
        given = len(rows)
        if not _is_sorted(rows):
            rows = sort_rows(rows, [self.counts[-1] if self.counts else 1, len(self._words)])
        size, repeat = _drop_repeats(rows)
        if repeat >= 0 and not self._derived:
            raise self._fault(self._ngram_of(rows[repeat]), "is listed twice")
        if self.counts:
            self._add_order(rows[:size])
        else:
            self._add_unigrams(rows[:size])
        return given

    def _rows(self, listed: Listed) -> Rows:
        rows = np.zeros((len(listed.logp), 4), np.int32)
        first_states, found = np.array(self._first_states), np.empty(len(rows), np.int32)
        if (orphan := _find_contexts(self.automaton, new_lanes(), first_states, listed.ngrams, found)) >= 0:
            raise self._fault(listed.ngrams[orphan], "has a context that is not itself listed")
        rows[:, _CONTEXT] = found - sum(self.counts[:-1])
        rows[:, _WORD], rows[:, _LOGP] = listed.ngrams[:, -1], listed.logp.view(np.int32)
        if not self._derived:
            rows[:, _BACKOFF] = listed.backoff.view(np.int32)
        return rows

    def _add_unigrams(self, rows: Rows) -> None:
        size, values = len(self._words), rows.view(np.float32)
        self._arcs, self._backoff = np.zeros(size, ARC), np.zeros(size, np.float32)
        self._arcs["word"], self._arcs["logp"][UNKNOWN] = np.arange(size), _MISSING_LOGP
        self._arcs["logp"][rows[:, _WORD]], self._backoff[rows[:, _WORD]] = (
            values[:, _LOGP],
            values[:, _BACKOFF],
        )
        self.counts.append(size)

    def _add_order(self, rows: Rows) -> None:
        first_arc, first_state = len(self._arcs), len(self._states) - 1
        self._arcs = _grown(self._arcs, len(rows))
        self._states = _grown(self._states, self.counts[-1])
        below, new = self._arcs[first_arc - self.counts[-1] : first_arc], self._arcs[first_arc:]
        made = _make_states(rows, self._backoff, below, first_arc, first_state, self._states)
        self._states = self._states[: first_state + made + 1]
        self._states[-1] = (len(self._arcs), 0, 0)
        lm, lower = self.automaton, np.empty(len(rows), np.float32)
        link = functools.partial(_link, lm, below)
        list(
            in_order(
                lambda part: link(new_lanes(), rows[part], new[part], lower[part]), slices(len(rows), 1 << 15)
            )
        )
        if self._derived:
            _normalize(lm.arcs, lower, self._states[first_state:])
        self._backoff = rows.view(np.float32)[:, _BACKOFF].copy()
        self._first_states.append(first_state)
        self.counts.append(len(rows))

    def _ngram_of(self, row: NDArray[np.int32]) -> list[int]:
        if not self.counts:
            return [row[_WORD]]
        pieces = list_ngrams(self.automaton, tuple(self.counts), len(self.counts))
        contexts = itertools.chain.from_iterable(piece.ngrams for piece in pieces)
        return [*next(itertools.islice(contexts, row[_CONTEXT], None)), row[_WORD]]

    def _fault(self, ngram: Iterable[int], cause: str) -> InputError:
        return InputError(f"the n-gram {' '.join(self._words[i] for i in ngram)!r} {cause}", self._source)


def _grown(array: Records, more: int) -> Records:
    larger = np.empty(len(array) + more, array.dtype)
    larger[: len(array)].view(np.uint8)[:] = array.view(np.uint8)
    return larger


@kernel(_PURPOSE)
def _find_contexts(
    lm: Automaton, lanes: Records, first_states: NDArray[np.int64], ngrams: Rows, found: NDArray[np.int32]
) -> int:
    """Find each context's arc, a word at a time for all rows. Return a row that has none, or -1."""
    for row in range(len(found)):
        found[row] = ngrams[row, 0] if ngrams.shape[1] > 1 else 0
    for column in range(1, ngrams.shape[1] - 1):
        for row in range(len(found)):
            found[row] = lm.arcs[found[row]].target
            if found[row] < first_states[column]:
                return row
        find_all(lm, lanes, found, ngrams[:, column], found)
        for row in range(len(found)):
            if found[row] < 0:
                return row
    return -1


@kernel(_PURPOSE)
def _is_sorted(rows: Rows) -> bool:
    for row in range(1, len(rows)):
        if (rows[row, _CONTEXT], rows[row, _WORD]) < (rows[row - 1, _CONTEXT], rows[row - 1, _WORD]):
            return False
    return True


@kernel(_PURPOSE)
def _drop_repeats(rows: Rows) -> tuple[int, int]:
    """Close up sorted rows. Return how many are left, and one that was repeated, or -1."""
    size, repeat = min(len(rows), 1), -1
    for row in range(1, len(rows)):
        if rows[row, _CONTEXT] == rows[size - 1, _CONTEXT] and rows[row, _WORD] == rows[size - 1, _WORD]:
            repeat = size - 1
            continue
        for column in range(4):
            rows[size, column] = rows[row, column]
        size += 1
    return size, repeat


@kernel(_PURPOSE)
def _make_states(
    rows: Rows, backoff: NDArray[np.float32], below: Records, first_arc: int, first: int, states: Records
) -> int:
    """Make a state of each arc `below` that has n-grams in `rows`, or a back-off weight. Return how many."""
    row, state = 0, first
    for context in range(len(below)):
        start = row
        while row < len(rows) and rows[row, _CONTEXT] == context:
            row += 1
        if row > start or backoff[context]:
            states[state].first_arc, states[state].backoff = first_arc + start, backoff[context]
            states[state].shorter, below[context].target = below[context].target, state
            state += 1
    return state - first


@kernel(_PURPOSE)
def _link(
    lm: Automaton, below: Records, lanes: Records, rows: Rows, arcs: Records, lower: NDArray[np.float32]
) -> None:
    """Fill in arcs. Each leads where its suffix does; `lower` gets the score in the shorter context."""
    found = rows[:, _CONTEXT]  # that column is not needed again
    for row in range(len(rows)):
        found[row] = arcs[row].target = lm.states[below[found[row]].target].shorter
    find_all(lm, lanes, found, rows[:, _WORD], found)
    for row in range(len(rows)):
        suffix, backoff, word = index(found[row]), 0.0, index(rows[row, _WORD])
        if suffix < 0:  # pruning can remove an n-gram's suffix
            suffix, backoff = back_off(lm, index(arcs[row].target), word)
        arcs[row].word, arcs[row].logp = word, np.int32(rows[row, _LOGP]).view(np.float32)
        arcs[row].target, lower[row] = lm.arcs[suffix].target, backoff + lm.arcs[suffix].logp


@kernel(_PURPOSE)
def _normalize(arcs: Records, lower: NDArray[np.float32], states: Records) -> None:
    for state in range(len(states) - 1):
        left, left_below = 1.0, 1.0
        for arc in range(index(states[state].first_arc), index(states[state + 1].first_arc)):
            left -= np.exp(np.float64(arcs[arc].logp))
            left_below -= np.exp(np.float64(lower[arc - index(states[0].first_arc)]))
        states[state].backoff = np.log(max(left, LEAST_MASS) / max(left_below, LEAST_MASS))

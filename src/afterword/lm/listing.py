"""A sound model's n-grams, listed in pieces, from our automaton or from KenLM's trie."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import index, kernel
from afterword.lm.automaton import Automaton
from afterword.lm.kenlm_tables import Tables, backoff_of, first_child, logp_of, word_of
from afterword.lm.vocabulary import EMPTY_CONTEXT
from afterword.threads import slices

_ROWS_AT_ONCE = 1 << 16
_PURPOSE = "the n-gram lister"


class Listed(NamedTuple):
    """Some n-grams of one order."""

    ngrams: NDArray[np.int32]  # [rows, order]
    logp: NDArray[np.float32]
    backoff: NDArray[np.float32]

    @classmethod
    def empty(cls, rows: int, order: int) -> Self:
        return cls(np.empty((rows, order), np.int32), np.empty(rows, np.float32), np.empty(rows, np.float32))

    def take(self, rows: slice | NDArray[np.bool_]) -> Self:
        return type(self)(self.ngrams[rows], self.logp[rows], self.backoff[rows])


def list_ngrams(lm: Automaton, counts: tuple[int, ...], order: int) -> Iterator[Listed]:
    """Yield the n-grams of one order. An automaton's come in the order of its arcs."""
    if len(lm.states):
        arcs, states = np.cumsum([0, *counts[: order - 1]]), first_states(lm, counts[:order])
    else:
        ours, entries = np.argsort(lm.arcs["word"]).astype(np.int32), np.zeros(order, np.int64)
    for rows in slices(counts[order - 1], _ROWS_AT_ONCE):
        listed = Listed.empty(rows.stop - rows.start, order)
        if len(lm.states):
            _list_arcs(lm, arcs, states, listed)
        else:
            _list_trie(lm.kenlm, ours, entries, listed)
        yield listed


def first_states(lm: Automaton, counts: tuple[int, ...]) -> NDArray[np.int64]:
    """Return, for each order, the first state that its arcs leave, and then the state after the last."""
    states = np.empty(len(counts) + 1, np.int64)
    _first_states(lm, np.cumsum([0, *counts[:-1]]), states)
    return states


@kernel(_PURPOSE)
def _first_states(lm: Automaton, arcs: NDArray[np.int64], states: NDArray[np.int64]) -> None:
    states[0], states[1] = EMPTY_CONTEXT, 1
    for depth in range(1, len(states) - 1):
        states[depth + 1], arc = states[depth], arcs[depth] - 1
        while arc >= arcs[depth - 1] and lm.arcs[arc].target < states[depth]:
            arc -= 1
        if arc >= arcs[depth - 1]:  # the last arc of the order below that is a state
            states[depth + 1] = lm.arcs[arc].target + 1


@kernel(_PURPOSE)
def _list_arcs(lm: Automaton, arcs: NDArray[np.int64], states: NDArray[np.int64], listed: Listed) -> None:
    """For each order, `arcs` holds the current arc and `states` its source. One more state follows."""
    top = listed.ngrams.shape[1] - 1
    for row in range(len(listed.logp)):
        for depth in range(top, 0, -1):
            while lm.states[states[depth] + 1].first_arc <= arcs[depth]:
                states[depth] += 1
            while lm.arcs[arcs[depth - 1]].target != states[depth]:
                arcs[depth - 1] += 1
        for depth in range(top + 1):
            listed.ngrams[row, depth] = lm.arcs[arcs[depth]].word
        arc = lm.arcs[arcs[top]]
        listed.logp[row] = arc.logp
        listed.backoff[row] = lm.states[index(arc.target)].backoff if arc.target >= states[top + 1] else 0
        arcs[top] += 1


@kernel(_PURPOSE)
def _list_trie(tables: Tables, ours: NDArray[np.int32], entries: NDArray[np.int64], listed: Listed) -> None:
    """`entries` holds the current entry of each order."""
    top = len(entries) - 1
    for row in range(len(listed.logp)):
        for depth in range(top, -1, -1):
            level = tables.levels[depth]
            while depth < top and first_child(tables, level, entries[depth] + 1) <= entries[depth + 1]:
                entries[depth] += 1
            listed.ngrams[row, top - depth] = ours[word_of(tables, level, entries[depth])]
        listed.logp[row] = logp_of(tables, tables.levels[top], entries[top])
        listed.backoff[row] = backoff_of(tables, tables.levels[top], entries[top])[0]
        entries[top] += 1

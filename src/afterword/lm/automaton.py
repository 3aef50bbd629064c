"""A back-off n-gram model as an automaton, and the one `step` by which everything queries a model.

Each n-gram is an arc from the state of its context. Only contexts that can change a score are states, so a
state is always the shortest context that matters, and hypotheses with equal states have equal futures.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records, hot, index, item, kernel, prefetch, read_only
from afterword.lm import kenlm_tables
from afterword.lm.kenlm_tables import NO_TABLES, Tables
from afterword.lm.vocabulary import EMPTY_CONTEXT, END, START, likely_place

ARC = np.dtype([("word", "<u4"), ("logp", "<f4"), ("target", "<u4")])
STATE = np.dtype([("first_arc", "<u4"), ("backoff", "<f4"), ("shorter", "<u4")])

_ABSURD = 1e7  # beyond any score that an ARPA file may hold

NO_STATES = read_only(np.zeros(0, STATE))


class Automaton(NamedTuple):
    """A KenLM binary has no `states`, and only the unigrams' arcs, whose `word` is KenLM's id."""

    arcs: Records  # sorted by state, then word; arc w is the unigram of word w
    states: Records  # shorter contexts first; one extra record closes the last state's arcs
    kenlm: Tables = NO_TABLES


@hot
def find(lm: Automaton, state: int, word: int) -> int:
    """Return the arc for `word` out of `state`, or -1.

    Indices from the file are clamped: a damaged model never makes us read out of bounds.
    """
    if state == EMPTY_CONTEXT:
        return word
    low = index(item(lm.states, state).first_arc)
    high = min(index(item(lm.states, state + 1).first_arc), len(lm.arcs))
    low_word, high_word = 0, index(lm.states[1].first_arc)
    while low < high:
        probe = likely_place(word, low, high, low_word, high_word)
        found = index(item(lm.arcs, probe).word)
        if found == word:
            return probe
        if found < word:
            low, low_word = probe + 1, found + 1
        else:
            high, high_word = probe, found
    return -1


@hot
def back_off(lm: Automaton, state: int, word: int) -> tuple[int, float]:
    """Return the longest n-gram that predicts `word`, and the cost of backing off to it."""
    backoff = 0.0
    arc = find(lm, state, word)
    while arc < 0:
        backoff += item(lm.states, state).backoff
        state = min(index(item(lm.states, state).shorter), state - 1)
        arc = find(lm, state, word)
    return arc, backoff


@hot
def step(lm: Automaton, state: int, word: int) -> tuple[int, float]:
    """Return the state after `word`, and the word's log-probability."""
    if not len(lm.states):
        return kenlm_tables.step(lm.kenlm, state, index(item(lm.arcs, word).word))
    arc, backoff = back_off(lm, state, word)
    return min(index(item(lm.arcs, arc).target), len(lm.states) - 2), backoff + item(lm.arcs, arc).logp


@hot
def expect_step(lm: Automaton, state: int, word: int) -> None:
    """Start loading what `step` will need. A search knows the likely word well before it ends."""
    while state != EMPTY_CONTEXT and len(lm.states):
        low, high = index(item(lm.states, state).first_arc), index(item(lm.states, state + 1).first_arc)
        prefetch(lm.arcs, likely_place(word, low, high, 0, index(lm.states[1].first_arc)))
        state = min(index(item(lm.states, state).shorter), state - 1)


@hot
def start_state(lm: Automaton) -> int:
    target = index(lm.arcs[START].target)
    return min(target, len(lm.states) - 2) if len(lm.states) else target


@kernel("the check of a model")
def is_sound(lm: Automaton, counts: NDArray[np.int64]) -> bool:
    """Whether the arrays are laid out as a builder leaves them, which whole-model jobs rely on."""
    first_arc, first_state, next_state, sound = 0, 0, 1, lm.states[0].first_arc == 0
    for order in range(len(counts)):
        sources, last_arc = range(first_state, next_state), first_arc + counts[order]
        shorter_than, first_state = max(first_state, 1), next_state
        if lm.states[first_state].first_arc != last_arc:
            return False
        for state in sources:
            low, high = index(lm.states[state].first_arc), index(lm.states[state + 1].first_arc)
            if not first_arc <= low <= high <= last_arc:
                return False
            sound &= lm.states[state].shorter < shorter_than and abs(lm.states[state].backoff) < _ABSURD
            before = -1
            for arc in lm.arcs[low:high]:
                sound &= (before < arc.word) & (arc.word < counts[0]) & (abs(arc.logp) < _ABSURD)
                before, next_state = index(arc.word), next_state + (arc.target == next_state)
                sound &= (arc.target < first_state) | (arc.target == next_state - 1)
        if next_state >= len(lm.states):
            return False
        first_arc = last_arc
    return bool(sound) and next_state == first_state == len(lm.states) - 1 and counts[0] > END

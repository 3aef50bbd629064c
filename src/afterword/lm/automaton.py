"""A back-off n-gram model as an automaton, and the one place where back-off is computed.

Each n-gram is an arc from the state of its context. Only contexts that can change a score are states, so a
state is always the shortest context that matters, and hypotheses with equal states have equal futures.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records, hot, index, kernel, prefetch

SPECIAL_WORDS = ("<unk>", "<s>", "</s>")
UNKNOWN, START, END = 0, 1, 2
EMPTY_CONTEXT = 0

ARC = np.dtype([("word", "<u4"), ("logp", "<f4"), ("target", "<u4")])
STATE = np.dtype([("first_arc", "<u4"), ("backoff", "<f4"), ("shorter", "<u4")])


class Automaton(NamedTuple):
    arcs: Records  # sorted by state, then word; arc w is the unigram of word w
    states: Records  # shorter contexts first; one extra record closes the last state's arcs


@hot
def find(lm: Automaton, state: int, word: int) -> int:
    """Return the arc for `word` out of `state`, or -1.

    Word ids are in hash order, so a state's words are spread evenly and interpolation needs about three
    probes. Indices from the file are clamped: a damaged model never makes us read out of bounds.
    """
    if state == EMPTY_CONTEXT:
        return word
    low = index(lm.states[state].first_arc)
    high = min(index(lm.states[state + 1].first_arc), len(lm.arcs))
    low_word, high_word = 0, index(lm.states[1].first_arc)
    while low < high:
        probe = min(low + (word - low_word) * (high - low) // (high_word - low_word), high - 1)
        found = index(lm.arcs[probe].word)
        if found == word:
            return probe
        if found < word:
            low, low_word = probe + 1, found + 1
        else:
            high, high_word = probe, found
    return -1


@hot
def step(lm: Automaton, state: int, word: int) -> tuple[int, float]:
    """Return the state after `word`, and the word's log-probability."""
    backoff = 0.0
    arc = find(lm, state, word)
    while arc < 0:
        backoff += lm.states[state].backoff
        state = min(index(lm.states[state].shorter), state - 1)
        arc = find(lm, state, word)
    return min(index(lm.arcs[arc].target), len(lm.states) - 2), backoff + lm.arcs[arc].logp


@hot
def expect_step(lm: Automaton, state: int, word: int) -> None:
    """Start loading what `step` will need. A search knows the likely word well before it ends."""
    vocabulary = index(lm.states[1].first_arc)
    while state != EMPTY_CONTEXT:
        low, high = index(lm.states[state].first_arc), index(lm.states[state + 1].first_arc)
        prefetch(lm.arcs, low + word * (high - low) // vocabulary)
        state = min(index(lm.states[state].shorter), state - 1)


@hot
def start_state(lm: Automaton) -> int:
    return min(index(lm.arcs[START].target), len(lm.states) - 2)


@kernel("n-gram scoring")
def score_words(lm: Automaton, words: NDArray[np.int32], logps: NDArray[np.float64]) -> None:
    """Fill in each word's log-probability given those before it. START begins a sentence and scores 0."""
    state = EMPTY_CONTEXT
    for i in range(len(words)):
        if words[i] == START:
            state, logps[i] = start_state(lm), 0.0
        else:
            state, logps[i] = step(lm, state, index(words[i]))

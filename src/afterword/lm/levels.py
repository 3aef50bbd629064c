"""N-grams listed order by order: what training and ARPA files produce, and how that becomes an automaton."""

import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import read_only
from afterword.errors import InputError
from afterword.lm.automaton import ARC, EMPTY_CONTEXT, SPECIAL_WORDS, STATE, Automaton

MAX_ORDER = 12
MAX_NGRAMS = 2_000_000_000  # indices are 32 bits wide


class Level(NamedTuple):
    """The n-grams of one order, sorted by context, then word. The unigrams are in word id order."""

    context: NDArray[np.int32]  # the n-gram without its last word, as an index into the level below
    word: NDArray[np.int32]
    logp: NDArray[np.float32]
    backoff: NDArray[np.float32]
    suffix: NDArray[np.int32]  # the longest shorter n-gram that ends this one, as an arc; unused for unigrams


def in_id_order(words: Iterable[str]) -> list[str]:
    """Number a vocabulary: the special words, then the rest in hash order, which `find` relies on."""
    ordinary = set(words).difference(SPECIAL_WORDS)
    return [*SPECIAL_WORDS, *sorted(ordinary, key=lambda word: (zlib.crc32(word.encode()), word))]


def assemble(levels: list[Level]) -> Automaton:
    """Build the automaton, emptying `levels` on the way to keep the peak of memory low."""
    total = sum(len(level.word) for level in levels)
    if total > MAX_NGRAMS:
        raise InputError(f"the model has {total:,} n-grams; the limit is {MAX_NGRAMS:,}. Use a lower order")
    arcs = np.empty(total, ARC)
    targets = arcs["target"]
    states = [np.zeros(1, STATE)]
    first_arc, first_state = 0, 1
    while levels:
        level = levels.pop(0)
        size = len(level.word)
        own = arcs[first_arc : first_arc + size]
        own["word"], own["logp"] = level.word, level.logp
        own["target"] = targets[level.suffix] if first_arc else EMPTY_CONTEXT
        first_arc += size
        if levels:
            children = np.bincount(levels[0].context, minlength=size)
            matters = np.flatnonzero((children > 0) | (level.backoff != 0))
            new = np.empty(len(matters), STATE)
            new["first_arc"] = (np.cumsum(children) - children)[matters] + first_arc
            new["backoff"], new["shorter"] = level.backoff[matters], own["target"][matters]
            own["target"][matters] = np.arange(first_state, first_state + len(new))
            states.append(new)
            first_state += len(new)
    states.append(np.array([(total, 0, 0)], STATE))
    return Automaton(read_only(arcs), read_only(np.concatenate(states)))


def disassemble(lm: Automaton, counts: tuple[int, ...]) -> Iterator[Level]:
    """List the n-grams again, lowest order first. The suffixes are left empty."""
    first_arc, first_state = 0, 0
    contexts = np.zeros(1, np.int32)  # for each state of the level below, its n-gram's index there
    for size in counts:
        own = lm.arcs[first_arc : first_arc + size]
        fan_out = np.diff(lm.states["first_arc"][first_state : first_state + len(contexts) + 1])
        context = np.repeat(contexts, fan_out)
        first_arc, first_state = first_arc + size, first_state + len(contexts)
        contexts = np.flatnonzero(own["target"] >= first_state).astype(np.int32)
        backoff = np.zeros(size, np.float32)
        backoff[contexts] = lm.states["backoff"][first_state : first_state + len(contexts)]
        logp = np.ascontiguousarray(own["logp"])
        yield Level(context, own["word"].astype(np.int32), logp, backoff, np.empty(0, np.int32))

"""Querying a KenLM binary where it lies. Its probing tables hold only hashes, so they cannot be converted.

KenLM files an n-gram under its suffix. A query starts at the newest word and adds older ones, so it needs
the context's words, where our state is one number: the context's entry in the file. `links` bridges the two.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Record, Records, apart, eight_bytes, hot, index, kernel, read_only
from afterword.lm.vocabulary import EMPTY_CONTEXT, IMPOSSIBLE, LN10, likely_place

# One order's entries. Places and widths are in bits; a table's place is 0 if there is none.
LEVEL = np.dtype(
    [
        (name, "<i8")
        for name in (
            *("start", "stride", "size", "count", "first_state", "word_bits"),
            *("prob_at", "prob_bits", "prob_table", "backoff_at", "backoff_bits", "backoff_table"),
            *("next_at", "next_bits", "next_table", "next_table_size"),
        )
    ]
)
LINK = np.dtype([("shorter", "<u4"), ("oldest_word", "<u4")])

_SIGN = 1 << 31
_SUFFIX_FACTOR, _WORD_FACTOR = 8978948897894561157, 17894857484156487943 - (1 << 64)
_PURPOSE = "the KenLM reader"


class Tables(NamedTuple):
    data: NDArray[np.uint8]  # the file
    levels: Records
    # By state, filled in as states are met. Threads share it: each writes an entry before it reads it, and
    # all write the same.
    links: Records

    @property
    def probing(self) -> bool:
        return bool(len(self.levels)) and not self.levels[0]["next_bits"]

    def __reduce__(self) -> tuple[object, ...]:
        return tables_of, (self.data, self.levels)


def tables_of(data: NDArray[np.uint8], levels: Records) -> Tables:
    return Tables(read_only(data), read_only(levels), np.zeros(levels["first_state"].max(initial=0), LINK))


NO_TABLES = tables_of(np.zeros(0, np.uint8), np.zeros(0, LEVEL))


@hot
def _word_at(tables: Tables, bit: int) -> int:
    """Every read of the file is this one, so none is out of bounds, whatever the file holds."""
    start = max(0, min(bit >> 3, len(tables.data) - 8))  # a file without words ends in a 4-byte score
    return index(eight_bytes(tables.data, start)) >> 8 * (((bit >> 3) - start) & 7)


@hot
def _bits(tables: Tables, bit: int, width: int) -> int:
    return _word_at(tables, bit) >> (bit & 7) & ((1 << width) - 1)


@hot
def _float_bits(tables: Tables, bit: int, width: int, table: int) -> int:
    value = _bits(tables, bit, width)
    return _bits(tables, table + 32 * value, 32) if table else value


@hot
def logp_of(tables: Tables, level: Record, entry: int) -> float:
    at = level.start + entry * level.stride + level.prob_at
    log10 = np.uint32(_float_bits(tables, at, level.prob_bits, level.prob_table) | _SIGN).view(np.float32)
    return float(IMPOSSIBLE if log10 == -np.inf else log10) * LN10


@hot
def backoff_of(tables: Tables, level: Record, entry: int) -> tuple[float, bool]:
    """Also say whether the entry matters as a context, which a back-off of -0.0 denies."""
    at = level.start + entry * level.stride + level.backoff_at
    bits = _float_bits(tables, at, level.backoff_bits, level.backoff_table) if level.backoff_bits else _SIGN
    return float(np.uint32(bits).view(np.float32)) * LN10, bits != _SIGN


@hot
def word_of(tables: Tables, level: Record, entry: int) -> int:
    """In a trie: the n-gram's oldest word."""
    return _bits(tables, level.start + entry * level.stride, level.word_bits) if level.word_bits else entry


@hot
def first_child(tables: Tables, level: Record, entry: int) -> int:
    """In a trie. A table may hold the pointers' high bits, as the first entry that has each value."""
    low, high = 0, level.next_table_size
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (
            (middle, high) if _word_at(tables, level.next_table + 64 * middle) <= entry else (low, middle)
        )
    inline = _bits(tables, level.start + entry * level.stride + level.next_at, level.next_bits)
    return low << index(level.next_bits) | inline


@hot
def _find_in_trie(tables: Tables, depth: int, suffix: int, word: int) -> int:
    level, below = tables.levels[depth], tables.levels[depth - 1]
    low, high = first_child(tables, below, suffix), min(first_child(tables, below, suffix + 1), level.size)
    low_word, high_word = 0, tables.levels[0].size
    while low < high:
        probe = likely_place(word, low, high, low_word, high_word)
        found = word_of(tables, level, probe)
        if found == word:
            return probe
        if found < word:
            low, low_word = probe + 1, found + 1
        else:
            high, high_word = probe, found
    return -1


@hot
def _find_by_key(tables: Tables, level: Record, key: int) -> int:
    entry = index(np.uint64(key) % np.uint64(level.size))
    for _ in range(level.size):
        found = _word_at(tables, level.start + entry * level.stride)
        if found == key or not found:
            return entry if found else -1
        entry = entry + 1 if entry + 1 < level.size else 0
    return -1


@apart
def step(tables: Tables, state: int, word: int) -> tuple[int, float]:
    """Return the state after `word`, which is KenLM's id, and the word's log-probability."""
    levels, links = tables.levels, tables.links
    length = 0
    while length < len(levels) - 1 and state >= levels[length].first_state:
        length += 1
    entry, key, matched, target = word, word, 0, EMPTY_CONTEXT
    shorter, oldest = EMPTY_CONTEXT, word
    while True:
        if matched < len(levels) - 1:
            reached = levels[matched].first_state + entry
            if links[reached].shorter != shorter or links[reached].oldest_word != oldest:
                links[reached].shorter, links[reached].oldest_word = shorter, oldest
            shorter, target = reached, reached if backoff_of(tables, levels[matched], entry)[1] else target
        if matched == length:
            break
        context = state
        for _ in range(length - matched - 1):
            context = index(links[context].shorter)
        oldest = index(links[context].oldest_word)
        if levels[0].next_bits:
            longer = _find_in_trie(tables, matched + 1, entry, oldest)
        else:
            key = (key * _SUFFIX_FACTOR) ^ ((1 + oldest) * _WORD_FACTOR)
            longer = _find_by_key(tables, levels[matched + 1], key)
        if longer < 0:
            break
        entry, matched = longer, matched + 1
    logp = logp_of(tables, levels[matched], entry)
    for depth in range(length - 1, matched - 1, -1):
        logp += backoff_of(tables, levels[depth], state - levels[depth].first_state)[0]
        state = index(links[state].shorter)
    return target, logp


@kernel(_PURPOSE)
def fill_unigrams(tables: Tables, arcs: Records) -> None:
    for i in range(len(arcs)):
        arcs[i].target, arcs[i].logp = step(tables, EMPTY_CONTEXT, index(arcs[i].word))


@kernel(_PURPOSE)
def is_sound(tables: Tables) -> bool:
    """KenLM stores no checksum. This checks that scores are numbers, and that counts and order hold."""
    levels, sound = tables.levels, True
    for depth in range(len(levels)):
        level, filled = levels[depth], 0
        for entry in range(level.size):
            filled += _word_at(tables, level.start + entry * level.stride) != 0
            sound &= abs(logp_of(tables, level, entry)) + abs(backoff_of(tables, level, entry)[0]) < 1e4
        if depth and not levels[0].next_bits:  # KenLM adds entries for suffixes that pruning removed
            sound &= level.count <= filled < level.size
        elif depth:
            high = 0
            for suffix in range(levels[depth - 1].size):
                low, high, before = high, first_child(tables, levels[depth - 1], suffix + 1), -1
                if not low <= high <= level.size:
                    return False
                for entry in range(low, high):
                    word = word_of(tables, level, entry)
                    sound, before = sound & (before < word < levels[0].size), word
            sound &= high == level.size and first_child(tables, levels[depth - 1], 0) == 0
    return sound

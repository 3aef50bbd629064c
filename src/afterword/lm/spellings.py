"""Words as bytes, in a hash table that compiled code can search and fill."""

import re
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import (
    HASH_FACTOR,
    Records,
    eight_bytes,
    hot,
    index,
    item,
    kernel,
    prefetch,
    trailing_zeros,
)

Bytes = NDArray[np.uint8]

LINE_END = 0  # the token for "\n"
BEFORE_HAN = re.compile("(?=[\u4000-\u9fff])")

_NEWLINE, _SPACE = b"\n "
_FIRST_HAN_LEAD, _LAST_HAN_LEAD = 0xE4, 0xE9  # the UTF-8 bytes that begin those characters
_ONES = 0x0101010101010101
_TOP_BITS = (_ONES << 7) - (1 << 64)
_SHORT_TOKEN = np.dtype([("bytes", "<i8"), ("token", "<i8")])
_SHORT_TOKEN_BITS = 13
_PURPOSE = "the text reader"


class Spellings(NamedTuple):
    text: Bytes  # each word, then a newline
    starts: NDArray[np.int64]  # [words + 1]
    slots: NDArray[np.int32]  # open addressing: a word's id plus 1, or 0

    @classmethod
    def of(cls, words: list[str]) -> Self:
        text = np.frombuffer("\n".join([*words, ""]).encode(errors="surrogatepass"), np.uint8)
        starts = np.append(0, np.flatnonzero(text == _NEWLINE) + 1)
        spellings = cls(text, starts, np.zeros(4 << len(words).bit_length(), np.int32))
        _index_words(spellings)
        return spellings

    def find(self, text: Bytes, starts: NDArray[np.int64]) -> NDArray[np.int32]:
        """Return the ids of the newline-ended words that start at these places, or -1."""
        ids = np.empty(len(starts), np.int32)
        _find_words(self, text, starts, ids)
        return ids


class Split(NamedTuple):
    """A block of text as tokens."""

    tokens: NDArray[np.int32]  # indices into the distinct tokens, of which the first is LINE_END
    distinct: Bytes  # each, then a newline
    starts: NDArray[np.int64]  # of each in `distinct`
    times: NDArray[np.int32]  # how often each occurs


def split(block: bytes, before_han: bool) -> Split:
    """Split whole lines at ASCII spaces and controls. Splitting Chinese too keeps its tokens few."""
    data, most = np.frombuffer(block, np.uint8), min(len(block) + 2, 1 << 16)
    tokens, text = np.empty(len(data), np.int32), np.empty(2 * len(data) + 1, np.uint8)
    while True:
        spellings = Spellings(text, np.empty(most + 1, np.int64), np.zeros(2 << most.bit_length(), np.int32))
        times, recent = np.zeros(most, np.int32), np.zeros(1 << _SHORT_TOKEN_BITS, _SHORT_TOKEN)
        size, count = _split(data, before_han, spellings, recent, tokens, times)
        if count < most:
            return Split(
                tokens[:size], text[: spellings.starts[count]], spellings.starts[:count], times[:count]
            )
        most *= 4


@hot
def spells(spellings: Spellings, word: int, data: Bytes, start: int, end: int) -> bool:
    """Whether `data[start:end]` is this word."""
    shift = item(spellings.starts, word) - start
    while start < end and item(spellings.text, shift + start) == item(data, start):
        start += 1
    return start == end and item(spellings.text, shift + end) == _NEWLINE


@hot
def _first_try(spellings: Spellings, data: Bytes, start: int, end: int) -> int:
    slot = 0
    for i in range(start, end):
        slot = slot * 257 + item(data, i)
    return (slot * HASH_FACTOR >> 32) & (len(spellings.slots) - 1)


@hot
def slot_of(spellings: Spellings, data: Bytes, start: int, end: int) -> int:
    """Return the slot that holds the word `data[start:end]`, or the empty one where it belongs."""
    slot = _first_try(spellings, data, start, end)
    while True:
        word = item(spellings.slots, slot)
        if not word or spells(spellings, word - 1, data, start, end):
            return slot
        slot = (slot + 1) & (len(spellings.slots) - 1)


@kernel(_PURPOSE)
def _index_words(spellings: Spellings) -> None:
    for word in range(len(spellings.starts) - 1):
        start, end = spellings.starts[word], spellings.starts[word + 1] - 1
        spellings.slots[slot_of(spellings, spellings.text, start, end)] = word + 1


@kernel(_PURPOSE)
def _find_words(spellings: Spellings, text: Bytes, starts: NDArray[np.int64], ids: NDArray[np.int32]) -> None:
    """A lookup is a chain of three loads. Short loops let those of many words overlap."""
    for i in range(len(starts)):
        ids[i] = _first_try(spellings, text, starts[i], _end_of(text, starts[i]))
        prefetch(spellings.slots, ids[i])
    for i in range(len(starts)):
        prefetch(spellings.text, item(spellings.starts, max(item(spellings.slots, ids[i]) - 1, 0)))
    for i in range(len(starts)):
        ids[i] = spellings.slots[slot_of(spellings, text, starts[i], _end_of(text, starts[i]))] - 1


@hot
def _end_of(text: Bytes, at: int) -> int:
    while item(text, at) != _NEWLINE:
        at += 1
    return at


@hot
def _short_token(data: Bytes, at: int) -> tuple[int, int]:
    """Return the token that starts here as one number, and its length, if it is ASCII and under 8 bytes."""
    if at + 8 > len(data):
        return 0, 0
    eight = index(eight_bytes(data, at))
    length = index(trailing_zeros(((eight - (_SPACE + 1) * _ONES) | eight) & _TOP_BITS)) >> 3
    if length == 8 or item(data, at + length) > _SPACE:
        return 0, 0
    return eight & ((1 << 8 * length) - 1), length


@kernel(_PURPOSE)
def _split(
    data: Bytes,
    before_han: bool,
    spellings: Spellings,
    recent: Records,
    tokens: NDArray[np.int32],
    times: NDArray[np.int32],
) -> tuple[int, int]:
    """Return the number of tokens, and of distinct ones. It stops when those fill `times`."""
    spellings.text[0], spellings.starts[0], spellings.starts[1] = _NEWLINE, 0, 1
    at, size, count = 0, 0, 1
    while at < len(data) and count < len(times):
        short, length = _short_token(data, at)
        known = item(recent, (short * HASH_FACTOR >> 64 - _SHORT_TOKEN_BITS) & (len(recent) - 1))
        start, at, token = at, at + 1, LINE_END
        if length and known.bytes == short:
            at, token = start + length, known.token
        elif item(data, start) > _SPACE:
            while at < len(data) and item(data, at) > _SPACE:
                if _FIRST_HAN_LEAD <= item(data, at) <= _LAST_HAN_LEAD and before_han:
                    break
                at += 1
            slot = slot_of(spellings, data, start, at)
            if not spellings.slots[slot]:
                first = spellings.starts[count]
                for i in range(at - start):
                    spellings.text[first + i] = data[start + i]
                spellings.text[first + at - start], count = _NEWLINE, count + 1
                spellings.starts[count], spellings.slots[slot] = first + at - start + 1, count
            token = spellings.slots[slot] - 1
            known.bytes, known.token = short, token
        elif item(data, start) != _NEWLINE:
            continue
        tokens[size], size = token, size + 1
        times[np.uint64(token)] += 1
        at += item(data, min(at, len(data) - 1)) == _SPACE
    return size, count

"""KenLM's binary files, format version 5: where their parts lie, and their vocabulary of hashes."""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records, kernel, read_only
from afterword.errors import InputError
from afterword.formats.files import PathLike
from afterword.lm.automaton import ARC, NO_STATES, Automaton
from afterword.lm.kenlm_tables import LEVEL, fill_unigrams, tables_of
from afterword.lm.spellings import Bytes
from afterword.lm.vocabulary import MAX_NGRAMS, MAX_ORDER, SPECIAL_WORDS, UNKNOWN

MAGIC = b"mmap lm http://kheafield.com/code "

_SANITY = struct.pack("<56s3f3IQ", MAGIC + b"format version 5\n", 0, 1, -0.5, 1, 0xFFFFFFFF, 0, 1)
_PARAMETERS = struct.Struct("<B3xfIB3xI")  # order, multiplier, type, has words, version of the search
_PROBING, _REST_COSTS, _TRIE, _QUANTIZED, _POINTER_TABLES, _BOTH = range(6)
_SLOT = np.dtype([("hash", "<u8"), ("id", "<u4")])
_MURMUR, _MURMUR_SHIFT = np.uint64(0xC6A4A7935BD1E995), np.uint64(47)


class WordHashes(NamedTuple):
    """Finds words in a file that was built without their spellings."""

    hashes: NDArray[np.uint64]  # ascending
    ids: NDArray[np.int32]

    def ids_of(self, words: Iterable[str]) -> NDArray[np.int32]:
        hashes = _hashes(
            "\0".join([*(word.replace("\0", " ") for word in words), ""]).encode(errors="replace")
        )
        places = np.searchsorted(self.hashes[:-1], hashes)
        return np.where(self.hashes[places] == hashes, self.ids[places], np.int32(UNKNOWN))


class Binary(NamedTuple):
    automaton: Automaton
    counts: tuple[int, ...]
    words: list[str]  # empty where neither the file nor the caller spells one
    hashes: WordHashes | None  # unless the file spells them all


def read(data: Bytes, path: PathLike, known: Sequence[str] = ()) -> Binary:
    """`known` spells the words of a file that does not."""
    if data[: len(_SANITY)].tobytes() != _SANITY and len(data) > len(_SANITY):
        raise InputError(
            "is an unfinished or damaged KenLM binary, or not of format version 5. Build it again", path
        )
    try:
        layout = _Layout(data)
        return _assemble(layout, known)
    except UnicodeDecodeError:
        raise InputError("has words that are not UTF-8 text, or is damaged", path) from None
    except (ValueError, OverflowError, struct.error):
        raise InputError("is a truncated or damaged KenLM binary. Copy or build it again", path) from None


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


class _Layout:
    """Walks the file from its start. Anything out of place is a ValueError."""

    def __init__(self, data: Bytes) -> None:
        self.data, self._at = data, len(_SANITY)
        order, self._multiplier, kind, self.has_words, version = self._unpack(_PARAMETERS.format)
        _require(2 <= order <= MAX_ORDER and kind <= _BOTH and version == (kind >= _TRIE))
        self.counts: tuple[int, ...] = self._unpack(f"<{order}Q")
        _require(sum(self.counts) <= MAX_NGRAMS and self.has_words <= 1)
        self._skip(-self._at % 8)
        self.levels: Records = np.zeros(order, LEVEL)
        self.levels["count"] = self.counts
        # By KenLM's id. That of <unk> is 0, and it has no hash.
        self.hashes = self._walk_trie(kind) if kind >= _TRIE else self._walk_probing(kind)
        self.levels["size"][0] = len(self.hashes)
        self.levels["first_state"] = 1 + np.cumsum(self.levels["size"]) - self.levels["size"]
        _require(self.levels["first_state"][-1] < 1 << 32)
        self.rest = data[self._at :]

    def _skip(self, size: int) -> int:
        """Pass over some bytes, and return where they start."""
        start, self._at = self._at, self._at + size
        _require(self._at <= len(self.data))
        return start

    def _unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack_from(layout, self.data.data, self._skip(struct.calcsize(layout)))

    def _array(self, dtype: np.dtype[np.generic], size: int) -> Records:
        return np.frombuffer(self.data, dtype, size, self._skip(size * dtype.itemsize))

    def _set(self, depth: int, size: int, **fields: int) -> None:
        """Describe an order's entries, which take the next `size` bytes."""
        for name, value in (fields | {"start": 8 * self._skip(size)}).items():
            self.levels[name][depth] = value

    def _walk_probing(self, kind: int) -> NDArray[np.uint64]:
        _require(1 <= self._multiplier < 1e3)
        buckets = [max(n + 1, int(np.float32(self._multiplier) * np.float32(n))) for n in self.counts]
        _, words = self._unpack("<2I")
        slots = self._array(_SLOT, buckets[0])
        slots = slots[slots["hash"] != 0]
        _require(words <= self.counts[0] + 1 and np.array_equal(np.sort(slots["id"]), np.arange(1, words)))
        for depth, size in enumerate([self.counts[0] + 1, *buckets[1:]]):
            key, lower = 64 * (depth > 0), depth < len(buckets) - 1
            stride = key + 32 + 32 * lower * (1 + (kind == _REST_COSTS))
            values = {"prob_at": key, "prob_bits": 32, "backoff_at": key + 32, "backoff_bits": 32 * lower}
            self._set(depth, size * stride // 8, stride=stride, **values)
            self.levels["size"][depth] = size
        return np.append(np.uint64(0), slots["hash"][np.argsort(slots["id"])])

    def _walk_trie(self, kind: int) -> NDArray[np.uint64]:
        counts, quantized = self.counts, kind in (_QUANTIZED, _BOTH)
        (hashed,) = self._unpack("<Q")
        _require(hashed + 1 == counts[0])
        hashes = np.append(np.uint64(0), self._array(np.dtype("<u8"), counts[0])[:hashed])
        _require(np.all(hashes[1:] > hashes[:-1]))
        prob_bits, backoff_bits = 31, 32
        if quantized:
            version, prob_bits, backoff_bits = self._unpack("<3B5x")
            _require(version == 2 and 0 < prob_bits <= 25 and 0 < backoff_bits <= 25)
            for depth in range(1, len(counts)):
                self.levels["prob_table"][depth] = 8 * self._skip(4 << prob_bits)
                if depth < len(counts) - 1:
                    self.levels["backoff_table"][depth] = 8 * self._skip(4 << backoff_bits)
        unigram = {"prob_bits": 32, "backoff_at": 32, "backoff_bits": 32, "next_at": 64, "next_bits": 56}
        self._set(0, 16 * (counts[0] + 2), stride=128, **unigram)
        word_bits = counts[0].bit_length()
        for depth in range(1, len(counts)):
            lower = depth < len(counts) - 1
            next_bits = self._walk_pointers(depth, kind >= _POINTER_TABLES) if lower else 0
            next_at = word_bits + prob_bits + backoff_bits * lower
            self._set(
                depth,
                ((counts[depth] + 1) * (next_at + next_bits) + 7) // 8 + 8,
                stride=next_at + next_bits,
                word_bits=word_bits,
                prob_at=word_bits + backoff_bits * lower * quantized,
                prob_bits=prob_bits,
                backoff_at=word_bits + prob_bits * (not quantized),
                backoff_bits=backoff_bits * lower,
                next_at=next_at,
                next_bits=next_bits,
            )
        self.levels["size"] = counts
        return hashes

    def _walk_pointers(self, depth: int, has_table: bool) -> int:
        """Pass over any table of an order's pointers' high bits. Return how many bits its entries hold."""
        entries, children = self.counts[depth] + 1, self.counts[depth + 1]
        bits = children.bit_length()
        if not has_table:
            return bits
        version, most = self._unpack("<2B")
        _require(version == 0)
        bits -= min(range(min(bits, most) + 1), key=lambda k: (children >> (bits - k)) * 64 - entries * k)
        size = (children >> bits) + 1
        start = self._skip(8 * (1 + size) + 5) - 2
        self.levels["next_table"][depth] = 8 * (start + -start % 8 + 8)
        self.levels["next_table_size"][depth] = size
        return bits


def _assemble(layout: _Layout, known: Sequence[str]) -> Binary:
    by_hash = np.argsort(layout.hashes).astype(np.int32)
    special = WordHashes(layout.hashes[by_hash], by_hash).ids_of(SPECIAL_WORDS)
    _require(np.all(special[1:] != UNKNOWN))
    theirs = np.append(special, np.delete(np.arange(len(by_hash)), special))  # by our id
    tables, arcs = tables_of(layout.data, layout.levels), np.zeros(len(theirs), ARC)
    arcs["word"] = theirs
    fill_unigrams(tables, arcs)
    automaton, counts = Automaton(read_only(arcs), NO_STATES, tables), (len(theirs), *layout.counts[1:])
    if layout.has_words:
        ends = np.flatnonzero(layout.rest == 0)  # other programs add data of their own after the words
        _require(len(ends) >= len(theirs))
        text = layout.rest[: ends[len(theirs) - 1] + 1].tobytes()
        _require(text.startswith(b"<unk>\0") and np.array_equal(_hashes(text)[1:], layout.hashes[1:]))
        spelled = text.decode().split("\0")
        return Binary(automaton, counts, [spelled[i] for i in theirs.tolist()], None)
    hashes = WordHashes(layout.hashes[by_hash], np.argsort(theirs).astype(np.int32)[by_hash])
    words = [""] * len(theirs)
    for word, i in zip(known, hashes.ids_of(known).tolist(), strict=True):
        words[i] = word
    words[: len(SPECIAL_WORDS)] = SPECIAL_WORDS
    return Binary(automaton, counts, words, hashes)


def _hashes(words: bytes) -> NDArray[np.uint64]:
    """Hash words that each end in a zero byte."""
    text = np.frombuffer(words, np.uint8)
    ends = np.flatnonzero(text == 0)
    hashes = np.empty(len(ends), np.uint64)
    _murmur(text, ends, hashes)
    return hashes


@kernel("the KenLM reader")
def _murmur(text: Bytes, ends: NDArray[np.int64], hashes: NDArray[np.uint64]) -> None:
    """MurmurHash64A with seed 0."""
    for word in range(len(ends)):
        start, end = ends[word - 1] + 1 if word else 0, ends[word]
        value = np.uint64(end - start) * _MURMUR
        for first in range(start, end, 8):
            block = np.uint64(0)
            for i in range(first, min(first + 8, end)):
                block |= np.uint64(text[i]) << np.uint64(8 * (i - first))
            if first + 8 <= end:
                block *= _MURMUR
                block = (block ^ block >> _MURMUR_SHIFT) * _MURMUR
            value = (value ^ block) * _MURMUR
        value = (value ^ value >> _MURMUR_SHIFT) * _MURMUR
        hashes[word] = value ^ value >> _MURMUR_SHIFT

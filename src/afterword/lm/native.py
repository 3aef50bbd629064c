"""The native model file: a JSON header, arrays that are mapped into memory as they are, and checksums."""

import json
import struct
import threading
import zlib
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records
from afterword.errors import InputError
from afterword.formats.files import PathLike
from afterword.lm import kenlm_file
from afterword.lm.automaton import ARC, STATE, Automaton
from afterword.lm.spellings import Bytes
from afterword.lm.units import Unit
from afterword.lm.vocabulary import MAX_ORDER, SPECIAL_WORDS
from afterword.threads import in_order, slices

MAGIC = b"afterword ngram\n"
VERSION = 2
DAMAGED = "is a truncated or damaged n-gram model. Copy or train it again"

_PREAMBLE = struct.Struct("<16sII")  # magic, format version, header bytes
_ALIGNMENT = 64
_CHECKED_BYTES = 1 << 22  # by each checksum
CHECKED_AT_ONCE = 1 << 25  # a larger file must open at once, so it is checked before its first long job


class Facts(NamedTuple):
    counts: tuple[int, ...]
    unit: Unit
    folding: str | None
    unknown_rate: float


class Checksums(NamedTuple):
    data: Bytes
    sums: NDArray[np.uint32]

    def hold(self) -> bool:
        blocks = (self.data[block].data for block in slices(len(self.data), _CHECKED_BYTES))
        return np.array_equal(list(in_order(zlib.crc32, blocks)), self.sums)


class Contents(NamedTuple):
    automaton: Automaton
    words: list[str]
    facts: Facts
    hashes: kenlm_file.WordHashes | None = None
    checksums: Checksums | None = None  # that are still to be checked


class Writer:
    """Fills a file that can be read too, in any order and from any thread."""

    def __init__(self, file: IO[bytes], facts: Facts, words: list[str], states: int, kenlm: int = 0) -> None:
        self._file, self._lock, vocabulary = file, threading.Lock(), "\n".join(words).encode()
        sizes = {"states": states, "kenlm_bytes": kenlm, "vocabulary_bytes": len(vocabulary)}
        header = json.dumps(facts._asdict() | sizes).encode()
        header += b" " * (-(_PREAMBLE.size + len(header)) % _ALIGNMENT)
        self._arcs = file.write(_PREAMBLE.pack(MAGIC, VERSION, len(header)) + header)
        self._states = self._arcs + (kenlm or sum(facts.counts) * ARC.itemsize)
        self._put(self._states + states * STATE.itemsize, np.frombuffer(vocabulary, np.uint8))

    def put_arcs(self, first: int, arcs: Records) -> None:
        self._put(self._arcs + first * ARC.itemsize, arcs)

    def put_states(self, first: int, states: Records) -> None:
        self._put(self._states + first * STATE.itemsize, states)

    def finish(self) -> None:
        self._file.seek(0)
        sums = list(in_order(zlib.crc32, iter(lambda: self._file.read(_CHECKED_BYTES), b""), 2))
        self._file.write(np.array(sums, "<u4").tobytes())
        self._file.flush()

    def _put(self, offset: int, array: Records) -> None:
        with self._lock:
            self._file.seek(offset)
            self._file.write(array.view(np.uint8).data)


def write(file: IO[bytes], lm: Automaton, words: list[str], facts: Facts) -> None:
    writer = Writer(file, facts, words, len(lm.states), len(lm.kenlm.data))
    writer.put_arcs(0, lm.arcs if len(lm.states) else lm.kenlm.data)
    writer.put_states(0, lm.states)
    writer.finish()


def read(data: Bytes, path: PathLike) -> Contents:
    try:
        _, version, header_bytes = _PREAMBLE.unpack_from(data.data)
        if version > VERSION:
            raise InputError(
                f"has format version {version}, from a later Afterword. Upgrade to read it", path
            )
        start = _PREAMBLE.size + header_bytes
        contents = _contents(data, start, json.loads(data[_PREAMBLE.size : start].tobytes()), version, path)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, IndexError, OverflowError, RecursionError, struct.error):
        contents = None
    if contents is None:
        raise InputError(DAMAGED, path)
    return contents


def _contents(
    data: Bytes, start: int, header: dict[str, Any], version: int, path: PathLike
) -> Contents | None:
    counts, kenlm = tuple(map(int, header["counts"])), header["kenlm_bytes"] if version > 1 else 0
    facts = Facts(counts, header["unit"], header["folding"], float(header["unknown_rate"]))
    sizes = [
        kenlm or sum(counts) * ARC.itemsize,
        header["states"] * STATE.itemsize,
        header["vocabulary_bytes"],
    ]
    arcs, states, vocabulary, rest = np.split(data[start:], np.cumsum(sizes))
    end = start + sum(sizes)
    checksums = Checksums(data[:end], rest.view("<u4")) if version > 1 else None
    if not (
        min(version - 1, *sizes, *counts) >= 0
        and len(data) == end + (4 * -(-end // _CHECKED_BYTES) if checksums else 0)
        and len(counts) <= MAX_ORDER
        and facts.unit in ("word", "char")
        and 0 <= facts.unknown_rate <= 1
    ):
        return None
    if checksums and end <= CHECKED_AT_ONCE:
        if not checksums.hold():
            return None
        checksums = None
    words = vocabulary.tobytes().decode().split("\n")
    if kenlm:
        binary = kenlm_file.read(arcs, path, words)
        return Contents(binary.automaton, binary.words, facts, binary.hashes, checksums)
    lm = Automaton(arcs.view(ARC), states.view(STATE))
    whole = (
        tuple(words[:3]) == SPECIAL_WORDS
        and len(words) == counts[0] == lm.states[1]["first_arc"]
        and lm.states[-1]["first_arc"] == len(lm.arcs)
    )
    return Contents(lm, words, facts, None, checksums) if whole else None

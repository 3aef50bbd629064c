"""ARPA files, in and out."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError
from afterword.formats.files import byte_blocks
from afterword.lm import arpa_lines
from afterword.lm.arpa_lines import Spellings
from afterword.lm.automaton import SPECIAL_WORDS, Automaton
from afterword.lm.levels import MAX_NGRAMS, MAX_ORDER, Level, disassemble, in_id_order

_HEADING = re.compile(rb"\\(data\\|end\\|\d+-grams:)[ \t\r]*(?:\n|\Z)")
_COUNT = re.compile(rb"ngram\s+(\d{1,3})\s*=\s*(\d{1,18})")
_MISSING_LOGP = -100 * math.log(10)  # what KenLM gives an <unk> that the file lacks
_ROWS_AT_ONCE = 1 << 16

_Piece = tuple[int, bytes]  # whole lines, and the number of the first


def write(file: IO[bytes], lm: Automaton, words: list[str], counts: tuple[int, ...]) -> None:
    spellings = Spellings.of(words)
    word_bytes = np.diff(spellings.starts) + 1
    file.write(b"\\data\\\n" + b"".join(b"ngram %d=%d\n" % entry for entry in enumerate(counts, 1)))
    ngrams = np.empty((1, 0), np.int32)
    for order, level in enumerate(disassemble(lm, counts), 1):
        ngrams = np.column_stack([ngrams[level.context], level.word])
        file.write(b"\n\\%d-grams:\n" % order)
        for first in range(0, len(ngrams), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            part = np.ascontiguousarray(ngrams[rows])
            out = np.empty(word_bytes[part].sum() + 2 * arpa_lines.NUMBER_BYTES * len(part), np.uint8)
            logp, backoff = level.logp[rows].copy(), level.backoff[rows]
            size = arpa_lines.print_lines(spellings, part, logp, backoff, order < len(counts), out)
            file.write(out[:size].data)
    file.write(b"\n\\end\\\n")


def read(path: Path) -> tuple[list[Level], list[str]]:
    sections = _Sections(path)
    for _ in sections.body():
        pass  # anything may stand before \data\
    if sections.heading != "data\\":
        raise InputError(
            "is neither an ARPA file nor an Afterword n-gram model. To make one from text, "
            "run: afterword lm train",
            path,
        )
    declared = [(int(n), int(size)) for n, size in _COUNT.findall(b"".join(d for _, d in sections.body()))]
    counts = [size for _, size in declared]
    if not declared or [n for n, _ in declared] != list(range(1, len(declared) + 1)):
        raise InputError("the \\data\\ section must count each order, from 'ngram 1=' up", path)
    if len(counts) > MAX_ORDER or sum(counts) > MAX_NGRAMS:
        raise InputError(f"is past the limits of order {MAX_ORDER} and {MAX_NGRAMS:,} n-grams", path)

    sections.expect("1-grams:")
    pieces = list(sections.body())
    words = _vocabulary(pieces, path)
    spellings = Spellings.of(words)
    arpa_lines.index_words(spellings)
    builder = _LevelBuilder(words, path)
    builder.add_unigrams(*_parse(iter(pieces), spellings, 1, counts[0], path))
    for order, count in enumerate(counts[1:], 2):
        sections.expect(f"{order}-grams:")
        builder.add(*_parse(sections.body(), spellings, order, count, path))
    sections.expect("end\\")
    return builder.levels, words


class _Sections:
    """Walks a file from one backslashed heading to the next."""

    def __init__(self, path: Path) -> None:
        self._path, self._blocks = path, byte_blocks(path)
        self._line, self._data = 1, b""
        self.heading: str | None = None

    def body(self) -> Iterator[_Piece]:
        """Yield what stands before the next heading, then note that heading."""
        while True:
            line, data = self._line, self._data
            for match in _HEADING.finditer(data):
                if not data[data.rfind(b"\n", 0, match.start()) + 1 : match.start()].strip(
                    b" \t\xef\xbb\xbf"
                ):
                    self._line, self._data = line + data.count(b"\n", 0, match.end()), data[match.end() :]
                    self.heading = match[1].decode()
                    yield line, data[: match.start()]
                    return
            yield line, data
            self._line, self._data = next(self._blocks, (0, b""))
            if not self._data:
                self.heading = None
                return

    def expect(self, heading: str) -> None:
        if self.heading is None:
            raise InputError(f"ends before \\{heading}: the file is truncated", self._path)
        if self.heading != heading:
            raise InputError(f"expected \\{heading}, found \\{self.heading}", self._path, self._line - 1)


def _vocabulary(pieces: list[_Piece], path: Path) -> list[str]:
    words = []
    for first, data in pieces:
        for line, fields in enumerate(map(bytes.split, data.split(b"\n")), first):
            try:
                words += [word.decode() for word in fields[1:2]]
            except UnicodeDecodeError:
                raise InputError("is not UTF-8 text. Convert it to UTF-8", path, line) from None
    return in_id_order(words)


def _parse(
    pieces: Iterator[_Piece], spellings: Spellings, order: int, count: int, path: Path
) -> tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.float32]]:
    ngrams = np.empty((count, order), np.int32)
    logp, backoff = np.empty(count, np.float32), np.empty(count, np.float32)
    rows = 0
    for line, data in pieces:
        rows, fault, at = arpa_lines.parse(
            np.frombuffer(data, np.uint8), spellings, rows, ngrams, logp, backoff
        )
        if fault:
            cause = {
                arpa_lines.MALFORMED: f"expected a log-probability, a {order}-gram and an optional back-off",
                arpa_lines.UNLISTED_WORD: "has a word that is not among the 1-grams",
                arpa_lines.TOO_MANY: f"has more {order}-grams than the {count:,} that \\data\\ declares",
            }[fault]
            raise InputError(cause, path, line + data.count(b"\n", 0, at))
    if rows < count:
        raise InputError(f"has {rows:,} of its {count:,} {order}-grams: the file is truncated", path)
    return ngrams, logp, backoff


class _LevelBuilder:
    """Sorts each order's n-grams and links them to their contexts and suffixes."""

    def __init__(self, words: list[str], path: Path) -> None:
        self._words, self._path = words, path
        self.levels: list[Level] = []
        # Per arc: its context's arc and its word as one number (ascending), and its suffix. -1 is the root.
        self._keys = np.arange(len(words), dtype=np.int64) - len(words)
        self._suffixes = np.full(len(words), -1, np.int32)

    def add_unigrams(
        self, ngrams: NDArray[np.int32], logp: NDArray[np.float32], backoff: NDArray[np.float32]
    ) -> None:
        size, ids = len(self._words), ngrams[:, 0]
        self._refuse(np.bincount(ids, minlength=size)[ids] > 1, ngrams, "is listed twice")
        all_logp, all_backoff = np.zeros(size, np.float32), np.zeros(size, np.float32)
        all_logp[SPECIAL_WORDS.index("<unk>")] = _MISSING_LOGP
        all_logp[ids], all_backoff[ids] = logp, backoff
        word = np.arange(size, dtype=np.int32)
        self.levels.append(Level(np.zeros_like(word), word, all_logp, all_backoff, self._suffixes))

    def add(self, ngrams: NDArray[np.int32], logp: NDArray[np.float32], backoff: NDArray[np.float32]) -> None:
        context = ngrams[:, 0]
        for k in range(1, ngrams.shape[1] - 1):
            context = self._find(context, ngrams[:, k])
            self._refuse(context < 0, ngrams, "has a context that is not itself listed")
        keys = context * np.int64(len(self._words)) + ngrams[:, -1]
        order = np.argsort(keys)
        keys, context, word = keys[order], context[order], ngrams[order, -1]
        repeated = np.zeros(len(keys), np.bool_)
        repeated[order[1:][keys[1:] == keys[:-1]]] = True
        self._refuse(repeated, ngrams, "is listed twice")

        shorter = self._suffixes[context]
        suffix = self._find(shorter, word)
        while len(missing := np.flatnonzero(suffix < 0)):  # pruning can remove an n-gram's suffix
            shorter[missing] = self._suffixes[shorter[missing]]
            suffix[missing] = self._find(shorter[missing], word[missing])
        context -= len(self._keys) - len(self.levels[-1].word)
        self.levels.append(Level(context, word, logp[order], backoff[order], suffix))
        self._keys, self._suffixes = np.append(self._keys, keys), np.append(self._suffixes, suffix)

    def _find(self, context: NDArray[np.int32], word: NDArray[np.int32]) -> NDArray[np.int32]:
        """Return the arcs of these n-grams, or -1."""
        keys = context * np.int64(len(self._words)) + word
        # Queries in context order are several times faster, and a packed sort is far quicker than argsort.
        order = np.sort(context.astype(np.int64) << 32 | np.arange(len(keys))).astype(np.int32)
        keys = keys[order]
        found = np.searchsorted(self._keys[:-1], keys).astype(np.int32)
        found[self._keys[found] != keys] = -1
        arcs = np.empty_like(found)
        arcs[order] = found
        return arcs

    def _refuse(self, faulty: NDArray[np.bool_], ngrams: NDArray[np.int32], cause: str) -> None:
        if faulty.any():
            ngram = " ".join(self._words[word] for word in ngrams[faulty.argmax()])
            raise InputError(f"the n-gram {ngram!r} {cause}", self._path)

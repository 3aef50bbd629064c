"""ARPA files, in and out."""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from afterword.errors import InputError
from afterword.formats.files import byte_blocks
from afterword.lm import arpa_lines
from afterword.lm.automaton import Automaton
from afterword.lm.builder import Builder
from afterword.lm.listing import Listed, list_ngrams
from afterword.lm.spellings import Bytes, Spellings
from afterword.lm.vocabulary import MAX_NGRAMS, MAX_ORDER, in_id_order
from afterword.threads import in_order

_HEADING = re.compile(rb"\\(data\\|end\\|\d+-grams:)[ \t\r]*(?:\n|\Z)")
_COUNT = re.compile(rb"ngram\s+(\d{1,3})\s*=\s*(\d{1,18})")

_Piece = tuple[int, bytes]  # whole lines, and the number of the first


def write(
    file: IO[bytes],
    lm: Automaton,
    words: list[str],
    counts: tuple[int, ...],
    threads: int | None = None,
    after_piece: Callable[[], None] = lambda: None,
) -> None:
    spellings = Spellings.of(words)
    word_bytes = np.diff(spellings.starts)

    def lines_of(listed: Listed) -> Bytes:
        rows, order = listed.ngrams.shape
        out = np.empty(word_bytes[listed.ngrams].sum() + 2 * arpa_lines.NUMBER_BYTES * rows, np.uint8)
        return out[: arpa_lines.print_lines(spellings, listed, order < len(counts), out)]

    file.write(b"\\data\\\n" + b"".join(b"ngram %d=%d\n" % entry for entry in enumerate(counts, 1)))
    for order in range(1, len(counts) + 1):
        file.write(b"\n\\%d-grams:\n" % order)
        for lines in in_order(lines_of, list_ngrams(lm, counts, order), threads):
            file.write(lines.data)
            after_piece()
    file.write(b"\n\\end\\\n")


def read(path: Path) -> tuple[Automaton, list[str], tuple[int, ...]]:
    sections = _Sections(path)
    for _ in sections.body():
        pass  # anything may stand before \data\
    if sections.heading != "data\\":
        raise InputError(
            "is not an n-gram model: neither ARPA in UTF-8, KenLM's nor Afterword's. To make one from text, "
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
    spellings, builder = Spellings.of(words), Builder(words, path)
    for order, count in enumerate(counts, 1):
        if order > 1:
            sections.expect(f"{order}-grams:")
        parse = functools.partial(_parse, spellings, order, path)
        found = builder.add(pieces if order == 1 else sections.body(), parse)
        if found != count:
            cause = "the file is truncated" if found < count else "correct the count"
            raise InputError(f"has {found:,} {order}-grams, where \\data\\ declares {count:,}: {cause}", path)
    sections.expect("end\\")
    return builder.automaton, words, tuple(builder.counts)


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
            for match in _HEADING.finditer(data) if b"\\" in data else ():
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


def _parse(spellings: Spellings, order: int, path: Path, piece: _Piece) -> Listed:
    line, data = piece
    listed = Listed.empty(len(data) // (2 * order + 2) + 2, order)  # no line is shorter
    rows, fault, at = arpa_lines.parse(np.frombuffer(data, np.uint8), spellings, listed)
    if fault:
        cause = {
            arpa_lines.MALFORMED: f"expected a log-probability, a {order}-gram and an optional back-off",
            arpa_lines.UNLISTED_WORD: "has a word that is not among the 1-grams",
        }[fault]
        raise InputError(cause, path, line + data.count(b"\n", 0, at))
    return listed.take(slice(rows))

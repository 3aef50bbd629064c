"""Phrase and keyword files: one entry a line, or a table with a `phrase` column."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from afterword.errors import InputError, some, warn
from afterword.formats import tables
from afterword.formats.cells import entries
from afterword.formats.files import plain_suffix, read_text
from afterword.formats.sheets import check_as_typed
from afterword.formats.tables import JSON_SUFFIXES, Row, column_key
from afterword.records import Phrase

_TEXT_COLUMNS = ("phrase", "phrases", "keyword", "keywords")
_NEEDS_HEADER = (
    "has several columns but no header. Name them in a header: phrase, weight, sounds_like, carriers"
)
_WEIGHTED = re.compile(r"\D[,;:]\s*[\d.]+\s*$")
_WEIGHTS, _SOUNDS_LIKE = ("weight", "weights"), ("sounds_like", "soundslike")
_CARRIERS = ("carriers", "carrier", "carrier_words")
_KNOWN = {*_TEXT_COLUMNS, *_SOUNDS_LIKE, *_CARRIERS, *_WEIGHTS, "type"}


def read_phrases(path: Path) -> list[Phrase]:
    phrases, unused = [], set[str]()
    for line, text, cells in _entries(path):
        unused.update(name for name, cell in cells.items() if cell and name not in _KNOWN)
        weight = tables.number(next((cells[n] for n in _WEIGHTS if n in cells), None), "weight", path, line)
        sounds_like, carriers = (
            next((entries(cells[name], name, path, line) for name in names if cells.get(name)), ())
            for names in (_SOUNDS_LIKE, _CARRIERS)
        )
        phrases.append(Phrase(text, 1.0 if weight is None else weight, sounds_like, carriers))
    if unused:
        warn(f"{path}: ignoring {some(sorted(unused))}. Only phrase, weight, sounds_like and carriers count.")
    return phrases


def read_keywords(path: Path) -> tuple[list[str], dict[str, list[str]]]:
    """Return all entries, and those with a `type` under it."""
    keywords: list[str] = []
    by_type: dict[str, list[str]] = {}
    for _, text, cells in _entries(path):
        keywords.append(text)
        if kind := str(cells.get("type") or "").strip():
            by_type.setdefault(kind, []).append(text)
    return keywords, by_type


def _entries(path: Path) -> Iterator[tuple[int, str, dict[str, Any]]]:
    found = False
    for line, row in _rows(path):
        cells = {column_key(name): cell for name, cell in row.items()}
        column = next((name for name in _TEXT_COLUMNS if name in cells), None)
        if column is None or isinstance(cells[column], list | dict | None):
            raise InputError("has no text under 'phrase'", path, line)
        check_as_typed(cells[column], column, path, line)
        if text := " ".join(str(cells[column]).split()):
            found = True
            yield line, text, cells
    if not found:
        raise InputError("holds no phrases", path)


def _rows(path: Path) -> Sequence[Row]:
    suffix = plain_suffix(path)
    if suffix in JSON_SUFFIXES:
        return tables.read_json_rows(path, bare_text="phrase")
    if suffix not in tables.TABLE_SUFFIXES:
        lines = read_text(path).split("\n")
        first = next((line for line in lines if line.strip()), "")
        header = column_key(re.split("[,;]", first)[0]) in _TEXT_COLUMNS
        weighted = [n for n, line in enumerate(lines, 1) if _WEIGHTED.search(line)]
        if not header and weighted and len(weighted) == sum(map(bool, map(str.strip, lines))):
            raise InputError(_NEEDS_HEADER, path)
        if not header and weighted:
            warn(f"{path}, line {weighted[0]}: the number is part of the phrase. Weights need a header.")
        if not header and not any("\t" in line.strip() for line in lines):
            return [Row(n, {"phrase": line}) for n, line in enumerate(lines, 1)]
    grid = tables.read_grid(path, _KNOWN)
    if grid.header is not None:
        return tables.name_columns(grid, path)
    if line := grid.line_wider_than(1):
        raise InputError(_NEEDS_HEADER, path, line)
    return tables.name_columns(grid, path, ("phrase",))

"""Phrase and keyword files: one entry a line, or a table with the columns `phrase` and `weight`."""

import re
from collections.abc import Sequence
from pathlib import Path

from afterword.errors import InputError, warn
from afterword.formats import tables
from afterword.formats.files import plain_suffix, read_text
from afterword.formats.tables import JSON_SUFFIXES, Row, column_key
from afterword.records import Phrase

_TEXT_COLUMNS = ("phrase", "phrases", "keyword", "keywords")
_NEEDS_HEADER = "has several columns but no header. Add the header: phrase, weight"
_WEIGHTED = re.compile(r"\D[,;]\s*[\d.]+\s*$")
_KNOWN = {*_TEXT_COLUMNS, "weight", "sounds_like"}


def read_phrases(path: Path) -> list[Phrase]:
    phrases, respelled = [], False
    for line, row in _rows(path):
        cells = {column_key(name): cell for name, cell in row.items()}
        column = next((name for name in _TEXT_COLUMNS if name in cells), None)
        if column is None or isinstance(cells[column], list | dict | None):
            raise InputError("has no text under 'phrase'", path, line)
        weight = tables.number(cells.get("weight"), "weight", path, line)
        respelled |= bool(cells.get("sounds_like"))
        if text := " ".join(str(cells[column]).split()):
            phrases.append(Phrase(text, 1.0 if weight is None else weight))
    if not phrases:
        raise InputError("holds no phrases", path)
    if respelled:
        warn(f"{path}: the sounds_like column is not used; phrases are matched by their own spelling.")
    return phrases


def _rows(path: Path) -> Sequence[Row]:
    suffix = plain_suffix(path)
    if suffix in JSON_SUFFIXES:
        return tables.read_json_rows(path, bare_text="phrase")
    if suffix not in tables.TABLE_SUFFIXES:
        lines = read_text(path).split("\n")
        first = next((line for line in lines if line.strip()), "")
        header = column_key(re.split("[,;]", first)[0]) in _TEXT_COLUMNS
        if not header and first and all(_WEIGHTED.search(line) for line in lines if line.strip()):
            raise InputError(_NEEDS_HEADER, path)
        if not header and not any("\t" in line.strip() for line in lines):
            return [Row(n, {"phrase": line}) for n, line in enumerate(lines, 1)]
    grid = tables.read_grid(path, _KNOWN)
    if grid.header is not None:
        return tables.name_columns(grid, path)
    if line := grid.line_wider_than(1):
        raise InputError(_NEEDS_HEADER, path, line)
    return tables.name_columns(grid, path, ("phrase",))

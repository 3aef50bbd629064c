"""Rows with named columns, from JSON Lines, CSV, TSV or xlsx as people save them."""

import csv
import functools
import io
import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from afterword.errors import InputError, some, warn
from afterword.formats.files import plain_suffix, read_text
from afterword.formats.sheets import sheets

JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")
TABLE_SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", ".xlsx")
MAX_NUMBER, MAX_SCORE = 1e15, 1e30

_ROWS_ABOVE_HEADER = 20
_ID_LIKE = re.compile(r"\d")
_JSON = json.JSONDecoder(parse_constant=lambda _: None)  # pandas writes a blank as NaN
_LEADING_ID = re.compile(r"(?=[\w./-]*\d)(?=[\d./-]*[A-Za-z_]|[\w./-]*\|)[\w./-]+([|,;])(?=\S)")
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
# A spreadsheet quotes a cell that holds a line break. Two rows' bare quotes have a tab between them.
_WRAPPED = r'"(?:[^"\t]++|"")*+"'
_TABBED_ROW = re.compile(rf"((?:{_WRAPPED}(?=\t))?+(?:[^\t\n]++|\t{_WRAPPED}(?![^\t\n])|\t)*+)\n")
_DECIMAL_COMMA, _PERHAPS_THOUSANDS = re.compile(r"[-+−]?\d*,\d+"), re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]


class Grid(NamedTuple):
    """The non-blank rows of a file, before columns have names."""

    rows: list[tuple[int, list[Any]]]
    header: int | None  # index into rows

    def line_wider_than(self, columns: int) -> int | None:
        """Return the first line that has something past so many columns."""
        wide = (row for row in self.rows if len(row[1]) > columns)
        return next((line for line, cells in wide if any(map(_filled, cells[columns:]))), None)


@functools.lru_cache(1024, typed=True)  # every row of a file asks
def column_key(name: object) -> str:
    """Return what a header means, whatever its case and spacing."""
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def read_json_rows(
    path: Path, bare_text: str | None = None, text: str | None = None, first_line: int = 1
) -> list[Row]:
    """Read JSON Lines or one JSON list. With `bare_text`, a string is a row with that one column."""
    text = read_text(path) if text is None else text
    if first_line == 1 and is_json_list(text):
        values = [(1, value) for value in parse_json(text, path)]
    else:
        lines = enumerate(text.split("\n"), first_line)
        values = [(line, parse_json(source, path, line)) for line, source in lines if source.strip()]
    rows = []
    for line, cells in values:
        if bare_text and isinstance(cells, str):
            cells = {bare_text: cells}
        if not isinstance(cells, dict):
            raise InputError('expected an object such as {"id": ..., "text": ...}', path, line)
        rows.append(Row(line, cells))
    return rows


def is_json_list(text: str) -> bool:
    return text.lstrip().startswith("[")


def parse_json(source: str, path: Path, line: int = 1) -> Any:
    try:
        return _JSON.decode(source)
    except json.JSONDecodeError as error:
        cause = f"is not valid JSON ({error.msg}). Give one list, or one whole object a line"
        raise InputError(cause, path, line + error.lineno - 1) from None
    except (RecursionError, ValueError):
        raise InputError("holds JSON that is nested too deeply or too long a number", path, line) from None


def read_grid(path: Path, known: Collection[str], text: str | None = None) -> Grid:
    """Read a sheet or delimited text. The header is the early row that names most `known` columns."""
    if plain_suffix(path) != ".xlsx":
        rows = _filled_rows(read_text(path) if text is None else text, (), known, path)
        return _with_header(list(rows), known)
    grids = ((name, _with_header(rows, known)) for name, rows in sheets(path))
    first, grid = next(grids, ("", Grid([], None)))
    if grid.header is None and (later := next((name for name, g in grids if g.header is not None), None)):
        warn(f"{path}: only the sheet {first!r} is read. If {later!r} is meant, move it to the front.")
    return grid


def read_grids(path: Path, known: Collection[str], blocks: Iterator[str], size: int) -> Iterator[Grid]:
    """Read delimited text so many rows at a time. Each grid has the header."""
    rows = _filled_rows(next(blocks), blocks, known, path)
    first = _with_header(list(itertools.islice(rows, size)), known)
    yield first
    header = [] if first.header is None else [first.rows[first.header]]
    while more := list(itertools.islice(rows, size)):
        yield Grid(header + more, 0 if header else None)


def _filled_rows(
    first: str, rest: Iterable[str], known: Collection[str], path: Path
) -> Iterator[tuple[int, list[Any]]]:
    split = _delimited_rows(first, rest, _delimiter(first, known, path), path)
    return (row for row in split if any(map(str.strip, row[1])))


def _with_header(rows: list[tuple[int, list[Any]]], known: Collection[str]) -> Grid:
    return Grid(rows, _find_header([cells for _, cells in rows[:_ROWS_ABOVE_HEADER]], known))


def name_columns(grid: Grid, path: Path, names: Sequence[str] | None = None) -> list[Row]:
    """Return the rows under the header, keyed by `names` if given and otherwise by the header."""
    body = grid.rows if grid.header is None else grid.rows[grid.header + 1 :]
    if names is None:
        assert grid.header is not None
        line, header = grid.rows[grid.header]
        names = [str(name).strip() for name in header]
        uses = Counter(column_key(name) for name in names if name)
        if repeated := sorted(key for key, count in uses.items() if count > 1):
            raise InputError(f"the header repeats {some(repeated)}", path, line)
    rows = []
    for line, cells in body:
        if len(cells) != len(names):
            if any(map(_filled, cells[len(names) :])):
                cause = f"has {len(cells)} cells for {len(names)} columns"
                raise InputError(f"{cause}. Quote any cell that holds the separator", path, line)
            cells = cells + [""] * (len(names) - len(cells))
        named = dict(zip(names, cells, strict=False))
        named.pop("", None)
        rows.append(Row(line, named))
    return rows


def number(value: Any, column: str, path: Path, line: int) -> float | None:
    """Read a cell as a number that is not negative, or None if it is blank."""
    if type(value) is float and 0 <= value < MAX_NUMBER:
        return value
    text = "" if value is None else str(value).strip()
    if not text:
        return None
    if len(text) < 16 and text.replace(".", "", 1).isdecimal():  # the usual form needs no pattern
        return float(text)
    if not re.fullmatch(r"\+?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", text):
        raise InputError(f"{column} must be a number of 0 or more, not {some([text])}", path, line)
    if (found := float(_pointed(text, column, path, line))) >= MAX_NUMBER:
        raise InputError(f"{column} must be under {MAX_NUMBER:g}, not {found:g}", path, line)
    return found


def signed(value: Any, column: str, path: Path | None, line: int | None, finite: bool = True) -> float:
    """Read a cell as a number of either sign, such as a score."""
    text = _pointed(str(value), column, path, line).replace("−", "-")
    try:
        # ESPnet writes its scores as PyTorch prints them.
        found = float(text.removeprefix("tensor(").removesuffix(")"))
    except ValueError:
        found = math.nan
    if math.isnan(found) or (finite and abs(found) >= MAX_SCORE):
        raise InputError(f"{column} must be a number, not {value!r:.60}", path, line)
    return found


def with_decimal_points(*columns: list[Any], scores: bool = False) -> list[list[Any]]:
    """The comma of "1,250" is a decimal one beside a cell such as "0,5", or if all `scores` have one."""
    fixed = scores and all(type(cell) is str and "," in cell for column in columns for cell in column)
    commas = (cell.strip() for column in columns for cell in column if type(cell) is str and "," in cell)
    sure = (_DECIMAL_COMMA.fullmatch(cell) and not _PERHAPS_THOUSANDS.fullmatch(cell) for cell in commas)
    if not (fixed or any(sure)):
        return list(columns)
    return [[cell.replace(",", ".") if type(cell) is str else cell for cell in column] for column in columns]


def _pointed(text: str, column: str, path: Path | None, line: int | None) -> str:
    if "," in text and _PERHAPS_THOUSANDS.fullmatch(text.strip()):
        raise InputError(f"{column} {text!r} is ambiguous. Write it with a decimal point only", path, line)
    return text.replace(",", ".")


def _filled(cell: Any) -> bool:
    return bool(str(cell).strip())


def _count_known(cells: Sequence[Any], known: Collection[str]) -> int:
    return sum(column_key(cell) in known for cell in cells if len(str(cell)) < 40)


def _find_header(rows: list[list[Any]], known: Collection[str]) -> int | None:
    found, most = None, 0
    widest = max((sum(map(_filled, cells)) for cells in rows), default=0)
    for index, cells in enumerate(rows):
        named = _count_known(cells, known)
        # One known word among ids, or under a row of data, is data: a transcript can be the word "start".
        titles_only = all(sum(map(_filled, above)) < widest for above in rows[:index])
        if named > most and (named > 1 or (titles_only and not any(map(_ID_LIKE.search, map(str, cells))))):
            found, most = index, named
    return found


def leading_id_separator(lines: Sequence[str]) -> str | None:
    """Return the separator that follows an id at the start of every line, as in "LJ001-0001|Printing"."""
    separators = {match[1] if (match := _LEADING_ID.match(line)) else None for line in lines}
    return separators.pop() if len(separators) == 1 else None


def _delimiter(text: str, known: Collection[str], path: Path) -> str:
    """Choose the separator that yields a header, or failing that the one that most early lines hold."""
    lines = [line for line in text[: 1 << 20].split("\n") if line.strip()][:_ROWS_ABOVE_HEADER]

    if plain_suffix(path) != ".csv" and any("\t" in line for line in lines):
        return "\t"

    if leading := leading_id_separator(lines):
        return leading

    def merit(delimiter: str) -> tuple[int, int]:
        rows = [[cell.strip(' "') for cell in line.split(delimiter)] for line in lines]
        header = _find_header(rows, known)
        if header is None:
            return 0, sum(len(cells) > 1 for cells in rows) if plain_suffix(path) == ".csv" else 0
        return _count_known(rows[header], known), len(rows[header])

    return max(",;\t|" if plain_suffix(path) == ".csv" else "\t,;|", key=merit) if lines else "\t"


def _delimited_rows(
    text: str, rest: Iterable[str], delimiter: str, path: Path
) -> Iterator[tuple[int, list[Any]]]:
    """`rest` has any further blocks of whole lines."""
    blocks = itertools.chain([text], rest)
    line = 1
    if delimiter == "\t" or (delimiter == "|" and _LEADING_ID.match(text)):
        # Corpora leave quotes bare beside these, so a quote never spans cells. Spreadsheets wrap whole cells.
        for source in itertools.chain.from_iterable(map(_row_texts, blocks)):
            cells = source.split(delimiter)
            if '"' in source:
                cells = [m[1].replace('""', '"') if (m := _QUOTED_CELL.fullmatch(c)) else c for c in cells]
            yield line, cells
            line += 1 + source.count("\n")
        return
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = itertools.chain.from_iterable(map(io.StringIO, blocks))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = f'has a stray quote ({error}). Wrap the cell in quotes and write inner ones as ""'
        raise InputError(cause, path, line) from None


def _row_texts(block: str) -> list[str]:
    block = block.removesuffix("\n")
    return _TABBED_ROW.findall(block + "\n") if '"' in block else block.split("\n")

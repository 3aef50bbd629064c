"""The sheets of an .xlsx workbook."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from afterword.errors import InputError
from afterword.formats.files import check_unpacked, reading

MAX_ROWS, MAX_CELLS = 1 << 20, 50_000_000  # the first is Excel's own

_PADDED, _AMOUNT = re.compile(r"00+"), re.compile(r"[%$€£¥]")  # number formats


class _Converted(str):
    """The value of a cell that a spreadsheet may have made out of typed words, such as "May 5" or "50%"."""


def check_as_typed(cell: Any, column: str, path: Path, line: int) -> None:
    if isinstance(cell, _Converted):
        cause = f"{column} is {cell!r}, which the spreadsheet holds as a date, amount or error"
        raise InputError(f"{cause}. Format the column as text, and type it again", path, line)


def sheets(path: Path) -> Iterator[tuple[str, list[tuple[int, list[Any]]]]]:
    """Yield the name and the numbered, non-blank rows of each visible sheet that has any."""
    import openpyxl

    with reading(path) as file:
        try:
            size = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
            check_unpacked(size, path.stat().st_size, path)
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs state too few, or all
                if sheet.sheet_state == "visible" and (rows := _filled_rows(sheet.iter_rows(), path)):
                    yield sheet.title, rows
        except InputError:
            raise
        except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
            raise InputError(f"is not a readable .xlsx workbook ({error})", path) from None


def _filled_rows(cells: Iterable[Iterable[Any]], path: Path) -> list[tuple[int, list[Any]]]:
    rows, width, count = [], 0, 0
    for line, row in enumerate(cells, 1):
        values = ["" if cell.value is None else _value(cell) for cell in row]
        width, count = max(width, len(values)), count + bool(values)
        if any(str(value).strip() for value in values if value != ""):
            rows.append((line, values))
        if line > MAX_ROWS or count * width > MAX_CELLS:
            raise InputError(f"has over {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Save it as CSV", path)
    return [(line, values + [""] * (width - len(values))) for line, values in rows]


def _value(cell: Any) -> Any:
    if cell.data_type in ("d", "e") or (cell.data_type == "n" and _AMOUNT.search(cell.number_format)):
        return _Converted(cell.value)
    if type(cell.value) is int and _PADDED.fullmatch(cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value

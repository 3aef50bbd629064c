"""Lists and objects inside a table's cells."""

import ast
import contextlib
import json
import re
from pathlib import Path
from typing import Any

from afterword.errors import InputError


def structured(value: Any, column: str, path: Path, line: int) -> Any:
    """Return a cell's list or object, also where the cell is text that spells one."""
    if not (isinstance(value, str) and value.lstrip().startswith(("[", "{"))):
        return value
    for parse in (json.loads, ast.literal_eval):  # pandas writes lists as Python does
        with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return parse(value.strip())
    raise InputError(f'{column} is not a whole list such as ["a", "b"]', path, line)


def split_list(text: str) -> list[str]:
    return re.split(r"[;|\n]|,(?!\d)", text)


def entries(value: Any, column: str, path: Path, line: int) -> tuple[str, ...]:
    """Read a list, or a cell that spells one: ["a", "b"], or entries between semicolons, bars or commas."""
    value = structured(value, column, path, line)
    if not isinstance(value, list | dict):
        value = split_list(str(value))
    if isinstance(value, dict) or not all(isinstance(entry, str) for entry in value):
        raise InputError(f"{column} must be a list of texts", path, line)
    return tuple(filter(None, map(str.strip, value)))


def as_text_cell(text: str) -> str:
    """Keep a spreadsheet from running text as a formula, also where it splits cells at semicolons or tabs."""
    return re.sub(r"""(^|[;\t\r\n])(?=[\s"]*[-=+@＝＋－＠])""", r"\1'", text)

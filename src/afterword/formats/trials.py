"""Lists of speaker trials: two recordings a row, and whether they are of one person."""

from pathlib import Path
from typing import NamedTuple

from afterword.errors import InputError
from afterword.formats import tables
from afterword.formats.files import plain_suffix, read_text

_LABELS = dict.fromkeys(("1", "1.0", "target", "true", "same", "yes"), True)
_LABELS |= dict.fromkeys(("0", "0.0", "nontarget", "non-target", "false", "different", "no"), False)
_HEADERS = ("label", "enroll", "enrol", "enrollment", "test", "first", "second")


class Trial(NamedTuple):
    first: str
    second: str
    target: bool
    line: int


def read_trials(path: Path) -> list[Trial]:
    """Read VoxCeleb's `1 a.wav b.wav`, Kaldi's `a b target`, or a table with either order of columns."""
    rows = _rows(path)
    # Above the first trial there may be a title, and a header that names the label.
    start = next((i + 1 for i, (_, cells) in enumerate(rows[:20]) if _is_header(cells)), 0)
    if not (rows := rows[start:]):
        raise InputError("has no trials", path)
    sides = {0, 2}
    for line, cells in rows:
        if not (sides := sides & _sides(cells)):
            raise InputError("is not a trial such as '1 a.wav b.wav' or 'a b nontarget'", path, line)
    side = max(sides)
    pairs = ((cells[:2] if side else cells[1:], _LABELS[cells[side].lower()], line) for line, cells in rows)
    return [Trial(first, second, target, line) for (first, second), target, line in pairs]


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    if plain_suffix(path) in (".csv", ".tsv", ".xlsx"):
        rows = tables.read_grid(path, _HEADERS).rows
    else:
        lines = enumerate(read_text(path).split("\n"), 1)
        rows = [(line, text.split("\t" if "\t" in text.strip() else None)) for line, text in lines]
    filled = ((line, [text for cell in cells if (text := str(cell).strip())]) for line, cells in rows)
    return [row for row in filled if row[1]]


def _is_header(cells: list[str]) -> bool:
    return (
        len(cells) == 3
        and not any(map(str.isdigit, cells))
        and any(cell.lower() in _HEADERS for cell in cells)
    )


def _sides(cells: list[str]) -> set[int]:
    """Return the ends that could be the label."""
    return {side for side in (0, 2) if len(cells) == 3 and cells[side].lower() in _LABELS}

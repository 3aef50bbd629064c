"""Lists of speaker trials: two recordings a row, and whether they are of one person."""

from pathlib import Path
from typing import NamedTuple

from afterword.errors import InputError
from afterword.formats import tables
from afterword.formats.files import plain_suffix, read_text

_LABELS = dict.fromkeys(("1", "1.0", "target", "true", "yes"), True)
_LABELS |= dict.fromkeys(("0", "0.0", "nontarget", "non-target", "false", "no"), False)
_HEADERS = ("label", "enroll", "enrol", "enrollment", "test", "first", "second")


class Trial(NamedTuple):
    first: str
    second: str
    target: bool
    line: int


def read_trials(path: Path) -> list[Trial]:
    """Read VoxCeleb's `1 a.wav b.wav`, Kaldi's `a b target`, or a table with either order of columns."""
    rows = _rows(path)
    if not (rows := rows[_after_header(rows) :]):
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
        grid = tables.read_grid(path, _HEADERS)
        rows, header = grid.rows, [] if grid.header is None else grid.rows[grid.header][1]
        named = [i for i, name in enumerate(header) if tables.column_key(name) in _HEADERS]
        if len(named) == 3:  # any other columns are the user's own
            named.sort(key=lambda i: tables.column_key(header[i]) != "label")
            rows = [
                (line, [cells[i] for i in named if i < len(cells)]) for line, cells in rows[grid.header :]
            ]
    else:
        lines = enumerate(read_text(path).split("\n"), 1)
        rows = [(line, text.split("\t" if "\t" in text.strip() else None)) for line, text in lines]
    filled = ((line, [text for cell in cells if (text := str(cell).strip())]) for line, cells in rows)
    return [row for row in filled if row[1]]


def _after_header(rows: list[tuple[int, list[str]]]) -> int:
    """Only the first row of three cells can be a header. What is above one is a title."""
    at = next((i for i, (_, cells) in enumerate(rows) if len(cells) == 3), len(rows))
    first, *rest = [[cell.lower() for cell in cells] for _, cells in rows[at:]] or [[]]
    if not first or any(map(str.isdigit, first)):
        return 0
    # "a,b,target" is a trial in Kaldi's form, and a header above ones and zeros.
    names_the_label = "target" in first and not any(
        "nontarget" in cells or "non-target" in cells for cells in rest
    )
    return at + 1 if not _sides(first) or names_the_label or set(first) <= {*_HEADERS, "target"} else 0


def _sides(cells: list[str]) -> set[int]:
    """Return the ends that could be the label."""
    return {side for side in (0, 2) if len(cells) == 3 and cells[side].lower() in _LABELS}

"""The columns of a table without a header, where its content leaves no doubt."""

import json
import re
from collections.abc import Sequence

from afterword.formats.tables import Grid

_NBEST_ROW = re.compile(r"\d+\t[-+]?[\d.,]+([eE][-+]?\d+)?")


def guess_columns(grid: Grid) -> Sequence[str] | None:
    if not grid.line_wider_than(2):
        numbered = [bool(re.search(r"\d", str(cells[0]))) for _, cells in grid.rows[:20]]
        if len(numbered) > 2 and not numbered[0] and all(numbered[1:]):
            return None  # a header with other names
        return ("id", "text") if any(len(cells) > 1 for _, cells in grid.rows) or not grid.rows else None
    sample = [[*map(str, cells), "", ""] for _, cells in grid.rows[:100]]
    if grid.line_wider_than(4):
        return None
    if all(_NBEST_ROW.fullmatch("\t".join(cell.strip() for cell in cells[1:3])) for cells in sample):
        # Two times would fit as well, but ranks start at 0 or 1 and stand under one id.
        repeated = len({cells[0] for cells in sample}) < len(sample) or len(sample) == 1
        ranked = all(cells[1].strip() in ("0", "1") for cells in sample)
        return ("id", "rank", "score", "text") if repeated or ranked else None
    if all(_lists_words_of(cells[2], cells[1]) for cells in sample):
        return "id", "text", "keywords", "phrases"
    return None


def _lists_words_of(cell: str, text: str) -> bool:
    try:
        listed = json.loads(cell)
    except (ValueError, RecursionError):
        return False
    return isinstance(listed, list) and all(isinstance(entry, str) and entry in text for entry in listed)

"""A result's sentences and tables, on the terminal."""

from collections.abc import Iterable

from rich.cells import cell_len

from afterword.cli.terminal import harmless, say
from afterword.report.blocks import Block, Strong, Table, cell_text

_STYLES = {"": "bold", "better": "bold green", "worse": "bold red", "undecided": "bold yellow"}


def draw(blocks: Iterable[Block]) -> None:
    for block in blocks:
        if isinstance(block, str):
            say(block)
        elif isinstance(block, Strong):
            say(block.text, _STYLES[block.verdict])
        elif isinstance(block, Table):
            _draw_table(block)


def padded(text: str, width: int, right: bool = False) -> str:
    fill = " " * (width - (len(text) if text.isascii() else cell_len(text)))
    return fill + text if right else text + fill


def _draw_table(table: Table) -> None:
    """Nothing is cut short, however narrow the terminal."""
    cells = [[harmless(cell_text(cell)) for cell in row] for row in (table.headings, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(padded(cell, widths[i], i >= table.text_columns) for i, cell in enumerate(row)).rstrip()
        for row in cells
    ]
    say(lines[0], "bold")
    print("\n".join(lines[1:]))

"""Alignments, drawn word under word."""

import itertools
import sys
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from afterword.cli.drawing import padded
from afterword.cli.terminal import console, harmless
from afterword.errors import counted
from afterword.report.wording import unit
from afterword.scoring.results import Column, Score

_SHOWN = 20
_WIDEST = 120
_LABELS = ("REF", "HYP", "   ")
_LOOKS = {
    "correct": ("", ""),
    "substitution": ("S", "yellow"),
    "deletion": ("D", "red"),
    "insertion": ("I", "cyan"),
}


def show_alignments(score: Score, most: int | None) -> None:
    terminal = console()
    wrong = itertools.takewhile(lambda each: each.errors, score.alignments())
    shown = 0
    for utterance in itertools.islice(wrong, _SHOWN if most is None else most or None):
        size = counted(utterance.reference_words, unit(score))
        text = Text.assemble(
            "\n", (harmless(f"{utterance.id}: {counted(utterance.errors, 'error')} in {size}"), "bold")
        )
        for line in _lines(utterance.columns, min(terminal.width, _WIDEST) - len(_LABELS[0]) - 1):
            for row, label in enumerate(_LABELS):
                text.append(f"\n{label}")
                for cells, style in line:
                    text.append(" " + cells[row], style or None)
                text.rstrip()
        if terminal.is_terminal:
            terminal.print(text, soft_wrap=True)
        else:
            sys.stdout.write(text.plain + "\n")
        shown += 1
    if score.aligned is not None and (rest := int(score.aligned.counts.any(1).sum()) - shown):
        print(f"\n{rest:,} more have errors; --top 0 shows all.")


def _lines(columns: Sequence[Column], width: int) -> Iterator[list[tuple[list[str], str]]]:
    line: list[tuple[list[str], str]] = []
    used = 0
    for operation, *words in columns:
        size = max(1, *map(cell_len, words))
        if line and used + size > width:
            yield line
            line, used = [], 0
        mark, style = _LOOKS[operation]
        cells = [harmless(word) or ("*" * size if mark else "") for word in words]
        line.append(([padded(cell, size) for cell in (*cells, mark)], style))
        used += size + 1
    yield line

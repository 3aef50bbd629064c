"""How rates, intervals and tables are written in the terminal."""

import math
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from afterword.cli.terminal import harmless, say
from afterword.errors import counted
from afterword.scoring.results import DiarizationScore, Score
from afterword.stats.interval import Interval

_MEASURES = {"cpwer": "cp{}", "tcpwer": "tcp{}", "orcwer": "ORC-{}"}


def measure(score: Score | DiarizationScore) -> str:
    if isinstance(score, DiarizationScore):
        return "DER"
    return _MEASURES.get(score.metric, "{}").format("CER" if score.unit == "char" else "WER")


def unit(score: Score) -> str:
    return "character" if score.unit == "char" else "word"


def percent(rate: float | None) -> str:
    return "n/a" if rate is None or math.isnan(rate) else f"{rate:.2%}"


def level(interval: Interval) -> str:
    return f"{100 * interval.level:.4g}% interval"


def bounds(interval: Interval, sign: str = "") -> str:
    bounded = math.isfinite(interval.high) and math.isfinite(interval.low)
    return f"{interval.low * 100:{sign}.2f} to {interval.high * 100:{sign}.2f}" if bounded else "unknown"


def over(interval: Interval) -> str:
    return counted(interval.clusters, interval.resampled.removesuffix("s"))


def described(interval: Interval, sign: str = "") -> str:
    return f"{level(interval)} {bounds(interval, sign)}, over {over(interval)}"


def p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def padded(text: str, width: int, right: bool = False) -> str:
    fill = " " * (width - (len(text) if text.isascii() else cell_len(text)))
    return fill + text if right else text + fill


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """The first columns are text, and the rest figures. Nothing is cut short, however narrow the terminal."""
    cells = [
        [f"{cell:,}" if isinstance(cell, int) else " ".join(harmless(str(cell)).split()) for cell in row]
        for row in (headings, *rows)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(padded(cell, widths[i], i >= text_columns) for i, cell in enumerate(row)).rstrip()
        for row in cells
    ]
    say(lines[0], "bold")
    print("\n".join(lines[1:]))

"""Where things go in a chart. The templates draw them as SVG."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from afterword.report.blocks import Curves, Mark, Spread, Table

_TONES = 8
_FOREST = 14, 226  # pixels
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 620, 12, 270
_BINS = 56
_MOST_REACH = 3  # times the estimates' own range: one huge interval must not flatten the rest


class Axis(NamedTuple):
    low: float
    high: float
    step: float
    start: float  # in pixels
    end: float

    @classmethod
    def over(cls, values: Iterable[float], start: float, end: float, steps: int) -> "Axis":
        """Cover the values, ending on round numbers."""
        finite = [x for x in values if math.isfinite(x)] or [0.0]
        low, high = min(finite), max(max(finite), min(finite) + 1e-4)
        power = 10.0 ** math.floor(math.log10((high - low) / steps))
        step = next(power * k for k in (1, 2, 5, 10) if power * k * steps >= high - low)
        return cls(
            math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step, step, start, end
        )

    def at(self, value: float) -> float:
        share = min(1.0, max(0.0, (value - self.low) / (self.high - self.low)))
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self, suffix: str = "%") -> list[tuple[float, str]]:
        values = (self.low + i * self.step for i in range(round((self.high - self.low) / self.step) + 1))
        return [(self.at(x), f"{round(100 * x, 6) + 0:g}{suffix}") for x in values]


def tone(mark: int | str) -> str:
    return mark if isinstance(mark, str) else f"s{mark % _TONES}"


def forest(table: Table) -> dict[str, Any]:
    known = [
        0.0,
        *(x for x in (table.line, *(m.value for m in table.marks)) if x is not None and math.isfinite(x)),
    ]
    reach = _MOST_REACH * (max(known) - min(known)) or math.inf
    ends = (x for x in _ends(table.marks) if min(known) - reach <= x <= max(known) + reach)
    axis = Axis.over([*known, *ends], *_FOREST, 4)
    return {
        "ticks": axis.ticks("" if table.line == 0 else "%"),
        "line": None if table.line is None else axis.at(table.line),
        "marks": [_placed(mark, axis) for mark in table.marks],
    }


def curves(chart: Curves) -> dict[str, Any]:
    marks = [mark for _, points in chart.series for _, mark in points]
    xs = sorted({x for _, points in chart.series for x, _ in points})
    right = _LEFT + 1.2 * (_BOTTOM - _TOP) if chart.square else _RIGHT
    if chart.square:
        across, up = Axis(0, 1, 0.2, _LEFT, right), Axis(0, 1, 0.2, _BOTTOM, _TOP)
        ticks = across.ticks()
    else:
        sides = (right - 20, _LEFT + 20) if chart.falling else (_LEFT + 20, right - 20)
        across = Axis(xs[0], xs[-1], 1, *sides)
        up = Axis.over([0, *(mark.value for mark in marks), *_ends(marks)], _BOTTOM, _TOP, 6)
        ticks = [(across.at(x), "clean" if x == chart.clean else f"{x:g}") for x in xs]
    series = [
        {
            "name": name,
            "tone": tone(i),
            "points": [
                {"x": across.at(x) + 4 * (i - (len(chart.series) - 1) / 2)} | placed
                for x, mark in points
                if (placed := _placed(mark, up))
            ],
        }
        for i, (name, points) in enumerate(chart.series)
    ]
    return _frame(right) | {"x_ticks": ticks, "y_ticks": up.ticks(), "series": series}


def histograms(chart: Spread) -> dict[str, Any]:
    ends = [x for _, draws in chart.draws for x in np.quantile(draws, [0.001, 0.999]).tolist()]
    near = chart.line is not None and min(map(abs, ends)) < 2 * (max(ends) - min(ends))
    across = Axis.over([*ends, *[0.0] * near], _LEFT, _RIGHT, 8)
    edges = np.linspace(across.low, across.high, _BINS + 1)
    counts = [np.histogram(draws, edges)[0].tolist() for _, draws in chart.draws]
    up, xs = Axis(0, max(map(max, counts)), 1, _BOTTOM, _TOP), list(map(across.at, edges.tolist()))
    outlines = (" ".join(f"V{up.at(n)} H{x}" for n, x in zip(own, xs[1:], strict=True)) for own in counts)
    series = [
        {"name": name, "tone": tone(i), "path": f"M{xs[0]} {_BOTTOM} {outline} V{_BOTTOM}"}
        for i, ((name, _), outline) in enumerate(zip(chart.draws, outlines, strict=True))
    ]
    ticks = across.ticks("%" if chart.line is None else "")
    return _frame(_RIGHT) | {
        "x_ticks": ticks,
        "y_ticks": [],
        "series": series,
        "line": across.at(0) if near else None,
    }


def _frame(right: float) -> dict[str, Any]:
    return {"left": _LEFT, "right": right, "top": _TOP, "bottom": _BOTTOM}


def _ends(marks: Sequence[Mark]) -> list[float]:
    return [x for mark in marks if mark.interval for x in (mark.interval.low, mark.interval.high)]


def _placed(mark: Mark, axis: Axis) -> dict[str, Any]:
    if not math.isfinite(mark.value):
        return {}
    low, high = _ends([mark]) or (mark.value, mark.value)
    cut = low < axis.low - 1e-9 or high > axis.high + 1e-9
    return {
        "at": axis.at(mark.value),
        "low": axis.at(low),
        "high": axis.at(high),
        "cut": cut,
        "tone": tone(mark.tone),
    }

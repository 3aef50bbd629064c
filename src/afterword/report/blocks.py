"""What a result is shown as. A plain text is a sentence, and an empty one a gap."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from afterword.stats.interval import Interval


class Strong(NamedTuple):
    text: str
    verdict: str = ""  # which colours it


class Mark(NamedTuple):
    """An estimate with its interval."""

    value: float
    interval: "Interval | None"
    tone: int | str = 0  # a system's number, or a verdict


class Table(NamedTuple):
    """The first columns are text, and the rest figures. A page draws `marks` as a forest plot."""

    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    text_columns: int = 1
    marks: Sequence[Mark] = ()  # one for each row
    line: float | None = None  # to compare them with


class Curves(NamedTuple):
    """A line chart of rates. Only a page shows it."""

    x_label: str
    y_label: str
    series: Sequence[tuple[str, Sequence[tuple[float, Mark]]]]
    falling: bool = False  # x runs from high to low
    square: bool = False  # both axes run from 0 to 1, with a diagonal
    clean: float | None = None  # the x that stands for no noise at all


class Spread(NamedTuple):
    """Histograms of rates on one axis. Only a page shows it."""

    x_label: str
    draws: Sequence[tuple[str, Sequence[float]]]
    line: float | None = None


class Beside(NamedTuple):
    """Titled columns, which a page sets side by side where there is room."""

    columns: Sequence[tuple[str, Sequence["Block"]]]


Block: TypeAlias = str | Strong | Table | Curves | Spread | Beside
Blocks: TypeAlias = Iterator[Block]


def cell_text(cell: object) -> str:
    return f"{cell:,}" if isinstance(cell, int) else " ".join(str(cell).split())

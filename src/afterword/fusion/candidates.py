"""N-best lists beside their references, for a report to rank again under other weights."""

from collections.abc import Sequence
from typing import NamedTuple

from afterword.fusion.weights import Weights
from afterword.records import Scores


class Candidates(NamedTuple):
    ids: Sequence[str]
    references: Sequence[str]
    lists: Sequence[Sequence[tuple[str, Scores]]]
    weights: Weights  # that the totals were made with
    source: str  # such as "the dev set"

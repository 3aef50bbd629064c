"""Comparing systems on the same references, paired."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Generic, NamedTuple, TypeVar

from afterword.errors import InputError
from afterword.scoring.results import DiarizationScore, Rated, Score
from afterword.stats.interval import FEWEST_CLUSTERS, POWER, Interval, clusters_needed
from afterword.stats.mapsswe import Mapsswe, mapsswe
from afterword.stats.paired import Difference, Verdict, judge

AnyScore = TypeVar("AnyScore", bound=Rated, covariant=True)
Tallied = TypeVar("Tallied", bound=Score | DiarizationScore)

MAX_SYSTEMS = 50


class SampleSize(NamedTuple):
    """How many speakers like these a true gain of this size needs, to get a verdict with this chance."""

    gain: float
    needed: int
    of: str  # "speakers", or what was resampled in their place
    power: float = POWER


@dataclass(frozen=True)
class Pair:
    a: str
    b: str
    difference: float  # b's error rate minus a's
    interval: Interval
    p_value: float  # after Holm's correction
    verdict: Verdict  # on b
    note: str | None  # why there can be no verdict, if so
    unadjusted_p_value: float
    standard_error: float
    sample_size: SampleSize | None
    scores: tuple[Rated, ...] = field(repr=False, compare=False)
    groups: Mapping[str, Mapping[str, "Pair"]] = field(default_factory=dict)

    JSON_PROPERTIES: ClassVar[tuple[str, ...]] = ("mapsswe",)

    @functools.cached_property
    def mapsswe(self) -> Mapsswe | None:
        a, b = (
            each.aligned if isinstance(each, Score) and each.metric == "wer" else None for each in self.scores
        )
        return None if a is None or b is None else mapsswe(a, b)


@dataclass(frozen=True)
class Comparison(Generic[AnyScore]):
    systems: tuple[AnyScore, ...]
    pairs: tuple[Pair, ...]

    @property
    def difference(self) -> float:
        """Of the first pair, as are `interval`, `p_value` and `verdict`."""
        return self.pairs[0].difference

    @property
    def interval(self) -> Interval:
        return self.pairs[0].interval

    @property
    def p_value(self) -> float:
        return self.pairs[0].p_value

    @property
    def verdict(self) -> Verdict:
        return self.pairs[0].verdict


def check_count(systems: int) -> None:
    if not 2 <= systems <= MAX_SYSTEMS:
        raise InputError(f"compare takes the transcripts of 2 to {MAX_SYSTEMS} systems. For one, use score")


def compare_scores(scores: Sequence[Tallied], gain: float | None = None) -> Comparison[Tallied]:
    """Compare each system with every later one. The groups of a column are a family of tests of their own."""
    couples = list(itertools.combinations(scores, 2))
    pairs = as_pairs(judge([(a.tally, b.tally) for a, b in couples]), couples, couples, gain)
    for column, values in scores[0].groups.items() if isinstance(scores[0], Score) else ():
        rated = [
            value for value in values if all(each.groups[column][value].tally.sizes.any() for each in scores)
        ]
        inner = [(a.groups[column][value], b.groups[column][value]) for a, b in couples for value in rated]
        differences = judge([(a.tally, b.tally) for a, b in inner])
        judged = iter(as_pairs(differences, inner, [couple for couple in couples for _ in rated], gain))
        pairs = [
            replace(pair, groups={**pair.groups, column: dict(zip(rated, judged, strict=False))})
            for pair in pairs
        ]
    return Comparison(tuple(scores), tuple(pairs))


def as_pairs(
    judged: Sequence[Difference],
    couples: Sequence[tuple[Rated, Rated]],
    systems: Sequence[tuple[Rated, Rated]],
    gain: float | None,
) -> list[Pair]:
    """`couples` are the scores that were compared, and `systems` the wholes that they are part of."""
    pairs = []
    for couple, (a, b), (value, (interval, raw, error), p_value, verdict, differing) in zip(
        couples, systems, judged, strict=True
    ):
        note = size = None
        if 0 < differing < FEWEST_CLUSTERS:
            note = f"Only {differing} of the {interval.resampled} changed; a verdict needs {FEWEST_CLUSTERS}."
        if (wanted := gain or abs(value)) > 1e-9 and differing and math.isfinite(error):
            size = SampleSize(wanted, clusters_needed(wanted, error, interval.clusters), interval.resampled)
        pairs.append(
            Pair(str(a.name), str(b.name), value, interval, p_value, verdict, note, raw, error, size, couple)
        )
    return pairs

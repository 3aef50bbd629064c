"""What the ratings show, with intervals over raters."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from afterword.formats.files import PathLike
from afterword.stats.interval import LEVEL, Interval, numbered, ratio_interval
from afterword.stats.paired import Tally, Verdict, judge
from afterword.voice.listening.key import ListeningKey
from afterword.voice.listening.ratings import Rating, read_ratings


@dataclass(frozen=True)
class Opinion:
    name: str
    mos: float
    interval: Interval
    ratings: int


@dataclass(frozen=True)
class Preference:
    a: str
    b: str
    difference: float  # b minus a: in MOS, or in their shares of the trials
    interval: Interval
    p_value: float
    verdict: Verdict  # on b
    for_a: int  # trials, or items of one rater, on which it did better
    for_b: int
    ties: int


@dataclass(frozen=True)
class ListeningResult:
    test: str
    raters: int
    ratings: int
    items: int
    systems: tuple[Opinion, ...]  # of a MOS test
    pairs: tuple[Preference, ...]
    notes: tuple[str, ...]


def score_listening_test(key: PathLike, ratings: PathLike | Sequence[PathLike]) -> ListeningResult:
    """`ratings` are the files that raters saved, or folders of them."""
    loaded = ListeningKey.load(key)
    rows = read_ratings(loaded, ratings)
    raters, mos = len({each.rater for each in rows}), loaded.kind == "mos"
    rated = {name: [each for each in rows if each.clips[0].system == name] for name in loaded.systems}
    paired = {
        (a, b): found
        for a, b in itertools.combinations(loaded.systems, 2)
        if (found := _paired_opinions(rated[a], rated[b]) if mos else _votes(rated[a], b))
    }
    needed = raters_needed(len(paired))
    notes = [f"That is too few raters: a verdict takes at least {needed}."] * (
        raters < needed and bool(paired)
    )
    if mos and (unrated := [name for name, each in rated.items() if not each]):
        notes.append(f"Nobody rated {', '.join(unrated)}.")
    return ListeningResult(
        loaded.kind,
        raters,
        len(rows),
        len({each.clips[0].item for each in rows}),
        tuple(_opinion(name, each) for name, each in rated.items() if mos and each),
        _preferences(paired, 4 if mos else 1),
        tuple(notes),
    )


def raters_needed(pairs: int) -> int:
    """With fewer, even a unanimous result could be chance for one of so many pairs."""
    return next(n for n in itertools.count(2) if max(1, pairs) * 2.0 ** (1 - n) < 1 - LEVEL)


_Paired = list[tuple[str, float, float]]  # a rater, with what they gave two systems for one item


def _paired_opinions(first: Sequence[Rating], second: Sequence[Rating]) -> _Paired:
    values = {(each.rater, each.clips[0].item): each.value for each in first}
    return [
        (each.rater, values[key], each.value)
        for each in second
        if (key := (each.rater, each.clips[0].item)) in values
    ]


def _votes(ratings: Sequence[Rating], other: str) -> _Paired:
    return [(each.rater, each.value, 1 - each.value) for each in ratings if each.clips[1].system == other]


def _opinion(name: str, ratings: Sequence[Rating]) -> Opinion:
    values = np.array([each.value for each in ratings])
    interval = ratio_interval(
        values, np.ones(len(values)), numbered("raters", [each.rater for each in ratings])
    ).interval
    return Opinion(name, float(values.mean()), _within(interval, 1, 5), len(values))


def _preferences(paired: dict[tuple[str, str], _Paired], reach: float) -> tuple[Preference, ...]:
    tallies = []
    for rows in paired.values():
        raters, first, second = zip(*rows, strict=True)
        # Tallies count errors, where less is better.
        a, b = (
            Tally(-np.array(values), np.ones(len(rows)), numbered("raters", raters))
            for values in (first, second)
        )
        tallies.append((a, b))
    preferences = []
    for names, (a, b), found in zip(paired, tallies, judge(tallies), strict=True):
        interval = found.estimate.interval
        interval = _within(replace(interval, low=0 - interval.high, high=0 - interval.low), -reach, reach)
        counts = (
            int(each.sum()) for each in (a.errors < b.errors, a.errors > b.errors, a.errors == b.errors)
        )
        preferences.append(
            Preference(*names, 0 - found.value, interval, found.p_value, found.verdict, *counts)
        )
    return tuple(preferences)


def _within(interval: Interval, low: float, high: float) -> Interval:
    return replace(interval, low=max(interval.low, low), high=min(interval.high, high))

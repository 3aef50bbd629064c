"""Comparing systems on the same references, paired."""

import itertools
import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from afterword.errors import InputError
from afterword.stats.interval import FEWEST_CLUSTERS, LEVEL, Interval, ratio_interval
from afterword.stats.scoring import Score, Scorer, Texts, scorer_for
from afterword.text.normalizers import as_texts

Verdict = Literal["better", "worse", "undecided"]


@dataclass(frozen=True)
class Pair:
    a: str
    b: str
    difference: float  # b's error rate minus a's
    interval: Interval
    p_value: float
    verdict: Verdict  # on b
    note: str | None  # why there can be no verdict, if so


@dataclass(frozen=True)
class Comparison:
    systems: tuple[Score, ...]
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


def compare(
    references: Texts,
    *systems: Texts,
    names: Sequence[str] | None = None,
    normalizer: str = "basic",
    unit: str = "mixed",
    speakers: Iterable[object] | None = None,
    keywords: Iterable[str] | Iterable[Iterable[str]] | None = None,
) -> Comparison:
    """Score two or more systems, and compare each with every later one."""
    if len(systems) < 2 or len(names or systems) != len(systems):
        raise InputError("compare takes the hypotheses of two or more systems, and if any names, one each")
    names = names or [*string.ascii_lowercase, *map(str, range(27, len(systems) + 1))]
    scorer = scorer_for(references, normalizer, unit, speakers, keywords)
    return compare_scores(
        scorer, [scorer.score(as_texts(t), n) for t, n in zip(systems, names, strict=False)]
    )


def compare_scores(scorer: Scorer, scores: Sequence[Score]) -> Comparison:
    return Comparison(tuple(scores), tuple(_pair(scorer, a, b) for a, b in itertools.combinations(scores, 2)))


def _pair(scorer: Scorer, a: Score, b: Score) -> Pair:
    changes = b.errors_by_utterance - a.errors_by_utterance
    interval, p_value = ratio_interval(changes, scorer.lengths, scorer.clusters)
    difference = (b.errors - a.errors) / a.reference_words
    note = None
    if (differing := int(np.count_nonzero(scorer.clusters.sums(changes)))) < FEWEST_CLUSTERS:
        p_value = min(1.0, max(p_value, 2.0 ** (1 - differing)))  # the most that a sign test could say
        interval = replace(interval, low=min(interval.low, 0.0), high=max(interval.high, 0.0))
        if differing:
            note = f"Only {differing} of the {interval.resampled} changed; a verdict needs {FEWEST_CLUSTERS}."
    verdict: Verdict = "undecided"
    if p_value < round(1 - LEVEL, 9):
        verdict = "better" if difference < 0 else "worse"
    return Pair(str(a.name), str(b.name), difference, interval, p_value, verdict, note)

"""What scoring returns. Attributes are the JSON keys, and rates are fractions."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from afterword.metrics.confidence import Confidence
from afterword.metrics.confusions import Confusions, Counts, count_confusions, top_confusions
from afterword.metrics.corpus import Alignments
from afterword.metrics.word_facts import Timing
from afterword.stats.interval import Interval
from afterword.stats.paired import Tally
from afterword.text.markup import SKIPPED

if TYPE_CHECKING:
    from afterword.scoring.scorer import Basis

TOP = 10  # confusions of each kind

_OPERATIONS = {"equal": "correct", "replace": "substitution", "delete": "deletion", "insert": "insertion"}


@dataclass(frozen=True)
class KeywordScore:
    """A rate is None when there is nothing to divide by."""

    b_wer: float | None
    u_wer: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    errors: int
    substitutions: int
    deletions: int
    insertions: int
    reference_words: int


class Recall(NamedTuple):
    recall: float
    found: int
    occurrences: int


class Rung(NamedTuple):
    """The score with the normalizer cut short after a step."""

    step: str
    wer: float
    errors: int
    reference_words: int


class Oracle(NamedTuple):
    """The score if each utterance's best hypothesis were always picked."""

    wer: float
    errors: int
    reference_words: int
    depth: int  # of the longest list


@dataclass(frozen=True)
class Gap:
    """The worst group's rate minus the best one's. Its interval and p-value allow for having picked those."""

    best: str
    worst: str
    difference: float
    interval: Interval
    p_value: float


class Column(NamedTuple):
    operation: str  # correct, substitution, deletion or insertion
    reference: str  # empty where a side has no word
    hypothesis: str


class AlignedUtterance(NamedTuple):
    id: str
    errors: int
    reference_words: int
    columns: list[Column]


@dataclass(frozen=True)
class Score:
    name: str | None
    wer: float
    errors: int
    substitutions: int
    deletions: int
    insertions: int
    correct: int
    reference_words: int
    utterances: int
    ser: float
    mer: float
    wil: float
    metric: str
    normalizer: str
    unit: str
    costs: str
    interval: Interval
    standard_error: float
    keywords: KeywordScore | None
    notes: tuple[str, ...]
    tally: Tally = field(repr=False, compare=False)
    entities: Mapping[str, Recall] = field(default_factory=dict)
    oracle: Oracle | None = None
    timing: Timing | None = None
    confidence: Confidence | None = None
    ladder: tuple[Rung, ...] = ()
    groups: Mapping[str, Mapping[str, "Score"]] = field(default_factory=dict)
    gaps: Mapping[str, Gap] = field(default_factory=dict)
    aligned: Alignments | None = field(default=None, repr=False, compare=False)  # None for a group
    ids: Sequence[str] | None = field(default=None, repr=False, compare=False)  # of what was aligned
    basis: "Basis | None" = field(default=None, repr=False, compare=False)
    inputs: Sequence[Path] = field(default=(), repr=False, compare=False)

    JSON_PROPERTIES: ClassVar[tuple[str, ...]] = ("confusions",)

    @functools.cached_property
    def _mistakes(self) -> list[Counts] | None:
        return None if self.aligned is None else count_confusions(self.aligned)

    @property
    def confusions(self) -> Confusions | None:
        return self.top_confusions(TOP)

    def top_confusions(self, most: int) -> Confusions | None:
        return None if self._mistakes is None else top_confusions(self._mistakes, most)

    def alignments(self) -> Iterator[AlignedUtterance]:
        """Yield every utterance's alignment, those with most errors first."""
        if self.aligned is None:
            return
        for u in np.lexsort((self.aligned.lengths, -self.aligned.counts.sum(1))).tolist():
            alignment = self.aligned[u]
            ours, theirs = ([word.replace(SKIPPED, "") for word in side] for side in alignment[:2])
            columns = [
                Column(
                    _OPERATIONS[kind],
                    "" if kind == "insert" else ours[i],
                    "" if kind == "delete" else theirs[j],
                )
                for kind, i, j in alignment.columns()
            ]
            yield AlignedUtterance(
                self.ids[u] if self.ids else str(u), len(alignment.edits), len(ours), columns
            )


@dataclass(frozen=True)
class DiarizationScore:
    """`missed`, `false_alarm` and `confusion` are shares of the reference speech, and add up to `der`."""

    name: str | None
    der: float
    missed: float
    false_alarm: float
    confusion: float
    jer: float
    speech_seconds: float
    recordings: int
    collar: float
    skip_overlap: bool
    interval: Interval
    standard_error: float
    notes: tuple[str, ...]
    tally: Tally = field(repr=False, compare=False)
    groups: Mapping[str, Mapping[str, "DiarizationScore"]] = field(default_factory=dict)
    inputs: Sequence[Path] = field(default=(), repr=False, compare=False)


@dataclass(frozen=True)
class Average:
    """The mean of a system's rates on several test sets, whatever their sizes."""

    name: str
    wer: float
    interval: Interval
    standard_error: float


Rated: TypeAlias = Score | DiarizationScore | Average


def headline(score: Rated) -> float:
    return score.der if isinstance(score, DiarizationScore) else score.wer


def to_json(value: Any) -> Any:
    """Turn the fields that a result shows into plain data. Infinity and NaN become None."""
    if dataclasses.is_dataclass(value):
        names = [each.name for each in dataclasses.fields(value) if each.repr]
        return {
            name: to_json(getattr(value, name)) for name in (*names, *getattr(value, "JSON_PROPERTIES", ()))
        }
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {name: to_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def rate(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom else math.nan

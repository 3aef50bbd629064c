"""What `evaluate` returns. Attributes are the JSON keys, and rates are fractions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from afterword.provenance import Provenance
from afterword.scoring.comparison import Comparison
from afterword.scoring.results import Average, Score
from afterword.stats.interval import Interval


@dataclass(frozen=True)
class Robustness:
    """The last three are against the first system, so it has none."""

    in_distribution: float
    out_of_distribution: float  # the macro average of the other sets
    expected: float | None = None  # what `in_distribution` predicts for that
    effective: float | None = None  # how far it is under the prediction
    interval: Interval | None = None


@dataclass(frozen=True)
class SystemResult(Average):
    rtfx: float  # over all sets, without noise or reverberation
    hardware: tuple[str, ...]
    robustness: Robustness | None


class Contamination(NamedTuple):
    """The utterances whose sentences stand in the training text."""

    utterances: int
    share: float
    ids: tuple[str, ...]


@dataclass(frozen=True)
class ConditionResult(Comparison[Score]):
    name: str
    noise: str | None
    snr: float | None
    reverb: float | str | None


@dataclass(frozen=True)
class SetResult(Comparison[Score]):
    name: str
    manifest: str
    seconds: float  # of audio
    rtfx: Mapping[str, float]  # by system
    conditions: tuple[ConditionResult, ...]
    contamination: Contamination | None
    left_out: int  # utterances whose audio could not be read


@dataclass(frozen=True)
class Evaluation(Comparison[SystemResult]):
    """`systems` and `pairs` are on the macro average."""

    sets: tuple[SetResult, ...]
    in_distribution: str | None  # a set's name
    folder: str
    transcribed: int  # utterances, over all systems and conditions
    reused: int
    failures: tuple[str, ...]  # audio that could not be read, which was left out for every system
    provenance: Provenance = field(repr=False, compare=False)

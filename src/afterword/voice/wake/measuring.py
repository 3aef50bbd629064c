"""Misses against false alarms per hour."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from afterword.errors import InputError, warn
from afterword.formats.sources import Audio, as_sources
from afterword.progress import Progress
from afterword.stats.counts import count_interval, share_interval
from afterword.voice.wake.spotting import WakeWord, times_said

_STEPS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class WakePoint(NamedTuple):
    threshold: float
    misses: int
    missed: float
    false_alarms: int
    false_alarms_per_hour: float


@dataclass(frozen=True)
class WakeScore:
    phrase: str
    threshold: float  # the next six are at this one
    misses: int
    missed: float
    missed_interval: tuple[float, float]
    false_alarms: int
    false_alarms_per_hour: float
    false_alarm_interval: tuple[float, float]
    sayings: int
    hours: float  # of audio without the phrase
    points: tuple[WakePoint, ...]


def measure_wake_word(
    word: WakeWord,
    audio: Audio,
    negatives: Audio = (),
    *,
    on_error: Callable[[str], None] = warn,
    progress: Progress | None = None,
) -> WakeScore:
    """A row's text tells how often it has the phrase. Without one, `audio` has it once."""
    phrase, least = word.detector.phrase, min(word.detector.floor, word.threshold)
    hits, alarms, sayings, seconds = list[float](), list[float](), 0, 0.0
    for sources, usual in ((as_sources(audio), 1), (as_sources(negatives), 0)):
        for utterance, spots, length in (
            word.sayings(sources, least, on_error, progress) if len(sources) else ()
        ):
            said = usual if utterance.text is None else times_said(word.spellings, utterance.text)
            scores = sorted((spot.score for spot in spots), reverse=True)
            sayings += said
            hits += scores[:said]
            if not said:
                seconds += length
                alarms += scores
    if not (sayings or seconds):
        raise InputError("none of the audio could be read")

    def at(threshold: float) -> WakePoint:
        found, false = (int(np.count_nonzero(np.greater_equal(each, threshold))) for each in (hits, alarms))
        missed = (sayings - found) / sayings if sayings else math.nan
        return WakePoint(
            threshold, sayings - found, missed, false, false * 3600 / seconds if seconds else math.nan
        )

    chosen = at(word.threshold)
    return WakeScore(
        phrase,
        *chosen[:3],
        share_interval(chosen.misses, sayings),
        *chosen[3:],
        count_interval(chosen.false_alarms, seconds / 3600),
        sayings,
        seconds / 3600,
        tuple(at(each) for each in sorted({*_STEPS, word.threshold}) if each >= least),
    )

"""Reading audio for training: all of it once beforehand, and then a step's clips at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from afterword.audio import Samples
from afterword.audio.conditions import samples_of
from afterword.audio.pauses import LONGEST_SECONDS, stretches
from afterword.errors import InputError, counted, holding_warnings, some, warn
from afterword.models.vad import speech_probabilities
from afterword.progress import Progress
from afterword.records import Utterance
from afterword.threads import in_order

PIECE_SECONDS = 15

_RATE = 16_000  # for measuring
_SHORTEST_PIECE_SECONDS = 1


class Audit:
    """Finds the audio that cannot be used before training starts."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self.failures: list[str] = []

    def readable(self, utterances: Sequence[Utterance], name: str) -> list[Utterance]:
        """Return those that can be read."""
        return [each for each, _ in self._measured(utterances, name)]

    def short(
        self, utterances: Sequence[Utterance], name: str, tell: Callable[[str], None]
    ) -> list[Utterance]:
        """Return those that can be trained on, and `tell` of those that are too long."""
        measured = list(self._measured(utterances, name))
        if long := [each.id for each, seconds in measured if seconds > LONGEST_SECONDS]:
            tell(
                f"Left out of training for being over {LONGEST_SECONDS} s: {some(long, 3)}. "
                "Cut long recordings into rows with start and end columns."
            )
        return [each for each, seconds in measured if seconds <= LONGEST_SECONDS]

    def pieces(self, utterances: Sequence[Utterance], name: str) -> list[Utterance]:
        """Cut recordings at their pauses, and keep the pieces that hold speech."""
        found: list[Utterance] = []
        self._progress.begin_counting(f"Finding speech in the {name}", len(utterances), "recording")
        for each in utterances:
            try:
                found += list(_pieces(each))
            except InputError as error:
                self._fail(str(error))
            self._progress.advance(1)
        if utterances and not found:
            raise InputError(
                f"the {name} holds no speech that can be read, in {counted(len(utterances), 'file')}"
            )
        return found

    def _measured(self, utterances: Sequence[Utterance], name: str) -> Iterator[tuple[Utterance, float]]:
        failed = len(self.failures)
        for each, seconds in zip(utterances, in_order(_seconds_or_error, utterances), strict=True):
            if isinstance(seconds, str):
                self._fail(seconds)
            else:
                yield each, seconds
        if utterances and len(self.failures) - failed == len(utterances):
            raise InputError(f"none of the audio in the {name} can be read")

    def _fail(self, error: str) -> None:
        self.failures.append(error)
        warn(f"{error}. It is left out.")


def read_clips(utterances: Sequence[Utterance], rate: int) -> list[Samples]:
    def read(utterance: Utterance) -> Samples:
        with holding_warnings():  # the audit gave them
            return np.concatenate(list(samples_of(utterance, rate)))

    return list(in_order(read, utterances))


def _seconds_or_error(utterance: Utterance) -> float | str:
    try:
        return sum(map(len, samples_of(utterance, _RATE))) / _RATE
    except InputError as error:
        return str(error)


def _pieces(whole: Utterance) -> Iterator[Utterance]:
    found = stretches(samples_of(whole, _RATE), _RATE, speech_probabilities, PIECE_SECONDS)
    for i, (samples, _, first, _, _) in enumerate(found):
        if len(samples) >= _SHORTEST_PIECE_SECONDS * _RATE:
            start = (whole.start or 0) + first / _RATE
            yield replace(
                whole, id=f"{whole.id}#{i + 1}", text=None, start=start, end=start + len(samples) / _RATE
            )

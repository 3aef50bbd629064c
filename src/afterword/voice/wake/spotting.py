"""`wake`: finding a phrase in files, or in audio as it arrives."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from afterword.audio import as_samples
from afterword.errors import InputError, needs_extra, warn
from afterword.formats.files import PathLike
from afterword.formats.sources import Audio, as_sources, is_media
from afterword.formats.tables import TABLE_SUFFIXES
from afterword.models import DEFAULT_CTC_MODEL
from afterword.progress import Progress
from afterword.recipe import Recipe
from afterword.records import Spot, Utterance, Utterances
from afterword.text.english import as_spoken
from afterword.text.folding import fold_lines
from afterword.text.normalizers import as_lines, as_texts
from afterword.voice.hearing import begin_hearing
from afterword.voice.synthesis import has_words
from afterword.voice.wake.detectors import Detector

SUFFIX = ".wake"


@dataclass(frozen=True)
class Detection:
    id: str
    start: float  # in seconds from the start of the file
    end: float
    score: float


class WakeWord:
    def __init__(
        self,
        phrase: PathLike | Detector,
        *,
        sounds_like: Sequence[str] = (),
        threshold: float | None = None,
        model: PathLike | None = None,
        device: str = "auto",
    ) -> None:
        """`phrase` is a text to spot with the CTC `model`, or a classifier, or its .wake file."""
        if threshold is not None and not 0 < threshold <= 1:
            raise InputError(f"the threshold must be over 0 and up to 1, not {threshold:g}")
        sounds_like = as_texts(sounds_like)
        self.detector = _detector(phrase, sounds_like, model, device)
        self.spellings = [self.detector.phrase, *sounds_like]
        self.threshold, self.rate = threshold or self.detector.threshold, self.detector.rate

    def find(
        self,
        audio: Audio,
        *,
        on_result: Callable[[Detection], None] = lambda _: None,
        on_error: Callable[[str], None] = warn,
        progress: Progress | None = None,
    ) -> list[Detection]:
        """Search audio files, folders and manifests."""
        found = []
        for utterance, spots, _ in self.sayings(as_sources(audio), self.threshold, on_error, progress):
            for spot in spots:
                found.append(_detection(utterance, spot))
                on_result(found[-1])
        return found

    def stream(self, name: str = "stream") -> "WakeStream":
        return WakeStream(self, name)

    def sayings(
        self, utterances: Utterances, least: float, on_error: Callable[[str], None], progress: Progress | None
    ) -> Iterator[tuple[Utterance, list[Spot], float]]:
        """Yield each readable recording with the best spot of each saying, and its length in seconds."""
        progress = progress or Progress()
        by_seconds = begin_hearing(progress, f"Listening for {self.detector.phrase!r}", utterances)
        heard = self.detector.search(
            utterances, least, lambda seconds: progress.advance(seconds * by_seconds)
        )
        for utterance, spots, seconds, error in heard:
            progress.advance(not by_seconds)
            if error:
                on_error(error)
            else:
                yield utterance, _best_of_each(spots), seconds


class WakeStream:
    """Detections do not depend on the sizes of the blocks that it is fed."""

    def __init__(self, word: WakeWord, name: str) -> None:
        self.rate, self._listening = word.rate, word.detector.listen(word.threshold)
        self._utterance, self._quiet_until = Utterance(name), -1.0

    def feed(self, samples: Any) -> list[Detection]:
        """Take mono samples at `rate`: floats from -1 to 1, or 16-bit integers."""
        return list(self._new(self._listening.feed(as_samples(samples))))

    def finish(self) -> list[Detection]:
        return list(self._new(self._listening.finish()))

    def _new(self, spots: Iterable[Spot]) -> Iterator[Detection]:
        for spot in spots:
            if not _is_repeat(spot, self._quiet_until):
                self._quiet_until = spot.end
                yield _detection(self._utterance, spot)


def check_phrase(phrase: str) -> None:
    if not has_words(phrase):
        raise InputError(f"the phrase {phrase!r} has no words")
    if is_media(Path(phrase)) or Path(phrase).suffix.lower() in TABLE_SUFFIXES:
        raise InputError(f"the phrase comes first, and {phrase!r} is a file's name")


def times_said(spellings: Sequence[str], text: str) -> int:
    """Count a phrase in a transcript as the search would: whatever the case, marks, spaces and numerals."""
    *wanted, line = (
        each.replace("'", "") for each in fold_lines(as_spoken(as_lines([*spellings, text])).split("\n"))
    )
    forms = "|".join(" ?".join(map(re.escape, each.replace(" ", ""))) for each in wanted if each)
    return len(re.findall(rf"(?<!\S)(?:{forms})(?!\S)", line))


def _detector(
    phrase: PathLike | Detector, sounds_like: Sequence[str], model: PathLike | None, device: str
) -> Detector:
    if not isinstance(phrase, str | os.PathLike):
        return phrase
    if not isinstance(phrase, str) or phrase.lower().endswith(SUFFIX):
        if sounds_like or model or device not in ("auto", "cpu"):
            raise InputError("is a classifier, so --model, --device and --sounds-like do not apply", phrase)
        with needs_extra("models"):
            from afterword.voice.wake.classifier import WakeClassifier

        return WakeClassifier.load(phrase)
    check_phrase(phrase)
    with needs_extra("models"):
        from afterword.voice.wake.typed import TypedPhrase

    name = os.fspath(model or DEFAULT_CTC_MODEL)
    return TypedPhrase(
        phrase, sounds_like, Recipe.load(Path(name)).model if Recipe.is_at(Path(name)) else name, device
    )


def _is_repeat(spot: Spot, last_end: float) -> bool:
    """Two windows find one saying at nearly the same time. The next saying may still touch it."""
    return (spot.start + spot.end) / 2 < last_end


def _best_of_each(spots: Iterable[Spot]) -> list[Spot]:
    kept: list[Spot] = []
    for spot in spots:
        if not kept or not _is_repeat(spot, kept[-1].end):
            kept.append(spot)
        elif spot.score > kept[-1].score:
            kept[-1] = spot
    return kept


def _detection(utterance: Utterance, spot: Spot) -> Detection:
    start, end = (round((utterance.start or 0) + time, 2) for time in spot[:2])
    return Detection(utterance.id, start, end, round(spot.score, 4))

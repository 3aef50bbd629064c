"""Any typed phrase, spotted in a CTC model's output with no training."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from afterword.audio import Samples
from afterword.audio.pauses import FRAME_SECONDS, spoken_frames
from afterword.errors import InputError, warn
from afterword.models import DEFAULT_CTC_MODEL
from afterword.models.ctc import CTCModel, Emissions
from afterword.models.emissions import emissions
from afterword.models.families import load_model
from afterword.models.vad import speech_probabilities
from afterword.records import Spot, Utterance
from afterword.search.spotting import PhraseSearch
from afterword.voice.wake.detectors import Searched

_FEWEST_LETTERS = 5
_CUT_START, _CUT_END = 0.2, 0.4  # seconds beside a cut, where part of a word can pass for a whole one
_CONTEXT_SECONDS, _SECONDS_A_LETTER = 1.3, 0.12  # what a window holds of the one before
# For a stream, in the speech detector's frames of 32 ms:
_STEP, _LOOK, _PAUSE, _MOST_UNHEARD = 8, 64, 10, 48


class TypedPhrase:
    threshold, floor = 0.15, 0.02

    def __init__(self, phrase: str, sounds_like: Sequence[str], model: str, device: str) -> None:
        loaded = load_model(model, device)
        if not isinstance(loaded, CTCModel):
            raise InputError(
                f"is not a CTC model. For wake words use one, such as {DEFAULT_CTC_MODEL}", model
            )
        self.phrase, self.model, self.rate = phrase, loaded, loaded.rate
        self._frame_seconds = loaded.hop / loaded.rate
        self._search = PhraseSearch(loaded.labels, loaded.blank, self._frame_seconds, [phrase, *sounds_like])
        self.context_seconds = _CONTEXT_SECONDS + _SECONDS_A_LETTER * self._search.letters
        if self._search.letters < _FEWEST_LETTERS and phrase.isascii():
            warn(f"{phrase!r} is short, so other words will pass for it. Three syllables or more work best.")

    def listen(self, least: float) -> "_Stream":
        return _Stream(self, least)

    def search(
        self, utterances: Iterable[Utterance], least: float, on_audio: Callable[[float], None]
    ) -> Iterator[Searched]:
        """A file is heard in long windows, as nobody is waiting."""
        context = math.ceil(self.context_seconds / self._frame_seconds)
        found, kept, dropped = list[Spot](), list[Emissions](), 0
        for chunk in emissions(self.model, utterances, on_audio, keep_faint=True):
            if chunk.frames is not None:
                frames = np.concatenate([*kept, chunk.frames])
                found += self.spots(
                    frames, dropped * self._frame_seconds, least, dropped > 0, not chunk.final
                )
                kept, dropped = [frames[-context:]], dropped + max(0, len(frames) - context)
            if chunk.final:
                yield Searched(
                    chunk.utterance, found, (dropped + sum(map(len, kept))) * self._frame_seconds, chunk.error
                )
                found, kept, dropped = [], [], 0

    def spots(
        self, frames: Emissions, start: float, least: float, cut_start: bool, cut_end: bool
    ) -> list[Spot]:
        """Search a window. What lies beside a cut is left to the neighbouring one."""
        first = cut_start * _CUT_START
        last = len(frames) * self._frame_seconds - _CUT_END if cut_end else math.inf
        return [
            Spot(start + each.start, start + each.end, each.score)
            for each in self._search.spots(frames, least)
            if each.start >= first and each.end <= last
        ]


class _Stream:
    """The model runs at each pause, and every 1.5 s while speech goes on. In silence it rests."""

    def __init__(self, phrase: TypedPhrase, least: float) -> None:
        self._phrase, self._least, self._hop = phrase, least, round(FRAME_SECONDS * phrase.rate)
        self._context = max(_LOOK * self._hop, round(phrase.context_seconds * phrase.rate))
        self._held, self._dropped = np.zeros(0, np.float32), 0
        self._looked = self._heard = 0  # samples of those held that the detector and the model have had
        self._cut = False  # the model's last window ended in speech

    def feed(self, samples: Samples) -> list[Spot]:
        self._held, found = np.append(self._held, samples), []
        while self._looked + _STEP * self._hop <= len(self._held):
            self._looked += _STEP * self._hop
            found += self._look(False)
        return found

    def finish(self) -> list[Spot]:
        self._looked = len(self._held)
        return self._look(True) if self._looked else []

    def _look(self, final: bool) -> list[Spot]:
        speech = speech_probabilities(self._held[: self._looked][-_LOOK * self._hop :], self._phrase.rate)
        quiet = len(speech) - 1 - int(spoken_frames(speech).max(initial=-_MOST_UNHEARD))
        unheard, found = (self._looked - self._heard) / self._hop, []
        if quiet >= unheard + _STEP and not self._cut:
            self._heard = self._looked
        elif final or quiet >= _PAUSE or unheard >= _MOST_UNHEARD:
            self._cut, self._heard = not final and quiet < _PAUSE, self._looked
            frames = self._phrase.model.log_probs([self._held[: self._looked]])[0]
            found = self._phrase.spots(
                frames, self._dropped / self._phrase.rate, self._least, self._dropped > 0, self._cut
            )
        old = max(0, self._heard - self._context)
        self._held, self._dropped = self._held[old:], self._dropped + old
        self._looked, self._heard = self._looked - old, self._heard - old
        return found

"""Transcribing audio as it arrives: partial text all along, and finished text at each pause.

The models hear both ways, so partial text comes from a sliding window. At a pause the model hears the whole
stretch again, and the second pass and calibration follow.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from afterword.audio import Samples, as_samples
from afterword.audio.pauses import FRAME_SECONDS, LONGEST_SECONDS, Stretch, best_cut, spoken_frames
from afterword.engines.ctc import CTCEngine
from afterword.models.emissions import without_noise
from afterword.models.vad import speech_probabilities
from afterword.records import Chunk, Transcript, Update, Utterance
from afterword.search.joining import Joiner
from afterword.search.stream import Stream

# In the detector's frames of 32 ms:
_STEP = 8  # between looks for a pause
_LOOK = 96  # how far back each goes
_PAUSE = 20
_KEPT = 8  # of a pause, on each side of speech
_LONGEST = int(LONGEST_SECONDS / FRAME_SECONDS) - 2 * _STEP

_PARTIAL_SECONDS, _CONTEXT_SECONDS, _LOOKAHEAD_SECONDS = 0.4, 2.5, 0.3


class Live:
    """One recording. Its final texts do not depend on the sizes of the blocks that it is fed."""

    def __init__(self, engine: CTCEngine, utterance: Utterance, nbest: int = 1) -> None:
        self._engine, self._utterance, self._nbest, self._joiner = engine, utterance, nbest, Joiner(nbest)
        self.rate = engine.model.rate
        self._hop = round(FRAME_SECONDS * self.rate)
        self._held = np.zeros(0, np.float32)  # the open stretch
        self._before = self._held  # what the detector looks back on
        self._dropped = self._looked = 0  # samples before the open stretch; those of it that were looked at
        self._speaking = False
        self._stream: Stream | None = None
        self._fed, self._shown = 0, ""  # the model's frames that the stream has had; its last text

    def feed(self, samples: Any) -> list[Update]:
        """Take mono samples at `rate`: floats from -1 to 1, or 16-bit integers."""
        self._held = np.append(self._held, as_samples(samples))
        updates = []
        while self._looked + _STEP * self._hop <= len(self._held):
            self._looked += _STEP * self._hop
            updates += self._look()
        return [*updates, *self._partial()]

    def finish(self) -> list[Update]:
        """End the audio, and with it the last stretch."""
        self._looked = len(self._held)
        self._speaking = self._speaking or self._quiet_frames() * self._hop < self._looked
        return self._close(len(self._held))

    def transcript(self) -> Transcript:
        """Return the final texts since the last call, as one."""
        return Transcript(self._utterance, self._joiner.finish())

    def _quiet_frames(self) -> int:
        """Count the detector's frames since the last speech."""
        window = np.append(self._before, self._held[: self._looked])[-_LOOK * self._hop :]
        speech = speech_probabilities(np.pad(window, (max(0, _STEP * self._hop - len(window)), 0)), self.rate)
        return len(speech) - 1 - int(spoken_frames(speech).max(initial=-_LONGEST))

    def _look(self) -> list[Update]:
        quiet = self._quiet_frames()
        self._speaking = self._speaking or quiet * self._hop < self._looked
        if quiet >= _PAUSE:
            # A word may be starting that the detector has yet to notice, so the pause's end is kept.
            return self._close(
                max(0, self._looked - (_KEPT if self._speaking else _KEPT + _STEP) * self._hop)
            )
        if self._looked < _LONGEST * self._hop:
            return []
        updates = self._close(
            best_cut(speech_probabilities(self._held[: self._looked], self.rate)) * self._hop
        )
        self._speaking = True
        return updates

    def _close(self, cut: int) -> list[Update]:
        samples, start = self._held[:cut], self._time(0)
        updates = self._final(samples, start, self._time(cut)) if self._speaking and cut else []
        self._before = np.append(self._before, samples)[-_LOOK * self._hop :]
        self._held, self._dropped, self._looked = self._held[cut:], self._dropped + cut, self._looked - cut
        self._speaking, self._stream, self._fed, self._shown = False, None, 0, ""
        return updates

    def _final(self, samples: Samples, start: float, end: float) -> list[Update]:
        engine, utterance = self._engine, replace(self._utterance, start=start, end=end)
        window = Stretch(samples, speech_probabilities(samples, self.rate), 0, len(samples), True)
        frames = without_noise(engine.model, window, engine.model.log_probs([samples])[0], engine.keep_faint)
        (transcript,) = engine.transcripts([Chunk(utterance, frames, True)], self._nbest, samples=samples)
        assert transcript.hypothesis
        if transcript.text:
            self._joiner.add(transcript.hypothesis)
        return [Update(transcript.text, True, start, end, transcript.hypothesis)] * bool(
            transcript.text or self._shown
        )

    def _partial(self) -> list[Update]:
        model = self._engine.model
        ready = int(len(self._held) - _LOOKAHEAD_SECONDS * self.rate) // model.hop
        if not self._speaking or (ready - self._fed) * model.hop < _PARTIAL_SECONDS * self.rate:
            return []
        first = max(0, self._fed - int(_CONTEXT_SECONDS * self.rate) // model.hop)
        frames = model.log_probs([self._held[first * model.hop :]])[0]
        self._stream = self._stream or self._engine.decoder_for(self._utterance, 1).stream(
            self._utterance.phrases
        )
        self._stream.feed(frames[self._fed - first : ready - first])
        self._fed, before, self._shown = ready, self._shown, self._stream.partial().text
        return [Update(self._shown, False, self._time(0), self._time(len(self._held)))] * (
            self._shown != before
        )

    def _time(self, sample: int) -> float:
        return round((self._utterance.start or 0) + (self._dropped + sample) / self.rate, 3)

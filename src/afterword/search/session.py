"""Drives the compiled search: owns its buffers, and grows them when it asks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from afterword.errors import InputError
from afterword.fusion.advance import Fusion
from afterword.fusion.phrases import PhraseList
from afterword.records import Hypothesis
from afterword.search import ctc
from afterword.search.beam import LINK, Beam
from afterword.search.frames import Frame, as_emissions
from afterword.search.results import Surface, hypotheses_of

MAX_CANDIDATES = 1 << 23  # per frame; about 2 GB


class Session:
    """One thread's search. Between calls to `run` it can hold an unfinished utterance."""

    def __init__(
        self,
        fusion: Fusion,
        settings: ctc.Settings,
        surface: Surface,
        listed: PhraseList,
        frame_seconds: float,
        first_utterance: int | None,  # its place in a batch, for messages
    ) -> None:
        self._fusion, self._settings, self._surface, self._listed = fusion, settings, surface, listed
        self._frame_seconds, self._first_utterance = frame_seconds, first_utterance
        self.width = len(surface.starts) - 1
        self._beam, self._frame = Beam.empty(), Frame.for_labels(self.width)
        self._frames_held: int | None = None  # of the unfinished utterance, if there is one

    def run(
        self, batch: Sequence[Any], phrases: Sequence[PhraseList], *, finish: bool, start: float = 0.0
    ) -> list[Hypothesis]:
        """Decode each of `batch`. Without `finish` it has one item, and the next call continues that."""
        arrays = [as_emissions(scores, self.width) for scores in batch]
        fresh = self._frames_held is None
        jobs = np.array(
            [
                (_address(a), a.itemsize == 2, len(a), _address(p.nodes), len(p.nodes), fresh, finish, 0)
                for a, p in zip(arrays, phrases, strict=True)
            ],
            ctc.JOB,
        )
        frames = (self._frames_held or 0) + sum(map(len, arrays))
        nbest = min(self._settings.nbest, self._settings.beam) if finish else 0
        output = ctc.Output(
            np.empty(nbest * len(jobs), ctc.RESULT), np.empty(nbest * frames, LINK), np.zeros(2, np.int64)
        )
        self._frames_held = None  # so that after an error the next call starts afresh
        while status := ctc.run(jobs, self._beam, self._frame, self._fusion, self._settings, output):
            if status == ctc.NOT_A_NUMBER:
                raise self._bad_frame(int(np.argmax(jobs["fed"] < jobs["frames"])))
            if self._beam.progress["needed"][0] > MAX_CANDIDATES:
                raise InputError(f"one frame has over {MAX_CANDIDATES:,} candidates. Use a smaller beam")
            self._beam = self._beam.enlarged()
        if not finish:
            self._frames_held = frames
            return []
        capitals = [[c for c in (self._listed.capitals, called.capitals) if c] for called in phrases]
        return hypotheses_of(
            output,
            jobs,
            self._fusion,
            self._surface,
            self._frame_seconds,
            start,
            capitals,
            self._settings.beam > 1,
        )

    def _bad_frame(self, job: int) -> InputError:
        which = "" if self._first_utterance is None else f" of utterance {self._first_utterance + job}"
        return InputError(
            f"frame {self._beam.progress['frame'][0]}{which} holds NaN, +inf or no finite score. "
            "If the model ran in float16, run it in bfloat16 or float32"
        )


def _address(array: np.ndarray[Any, Any]) -> int:
    return array.ctypes.data if len(array) else 0

"""Drives the compiled search: owns its buffers, and grows them when it asks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from afterword.compiled import Records
from afterword.errors import InputError
from afterword.fusion.advance import Fusion
from afterword.fusion.fuser import Fuser
from afterword.fusion.phrases import PhraseList
from afterword.fusion.rewriting import Writing
from afterword.records import Hypothesis
from afterword.search import ctc
from afterword.search.beam import LINK, Beam
from afterword.search.frames import Frame, as_emissions
from afterword.search.results import RESULT, Output, Surface, hypotheses_of

MAX_CANDIDATES = 1 << 23  # per frame; about 2 GB


class Session:
    """One thread's search. Between calls to `run` it can hold an unfinished utterance."""

    def __init__(
        self,
        fusion: Fusion,
        settings: ctc.Settings,
        surface: Surface,
        fuser: Fuser,
        frame_seconds: float,
        first_utterance: int | None,  # its place in a batch, for messages
    ) -> None:
        self._fusion, self._settings, self.surface, self._fuser = fusion, settings, surface, fuser
        self._frame_seconds, self._first_utterance = frame_seconds, first_utterance
        self.width = len(surface.starts) - 1
        self._beam, self._frame = (
            Beam.empty(512 if settings.beam <= 32 else 2048),
            Frame.for_labels(self.width),
        )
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
        output = Output(
            np.zeros(nbest * len(jobs), RESULT), np.empty(nbest * frames, LINK), np.zeros(2, np.int64)
        )
        self._frames_held = frames
        while status := ctc.run(jobs, self._beam, self._frame, self._fusion, self._settings, output):
            if status == ctc.NOT_A_NUMBER:
                raise self._bad_frame(int(np.argmax(jobs["fed"] < jobs["frames"])))
            if status == ctc.BEAM_LOST:
                raise InputError("no hypothesis has a finite score: the language model is damaged")
            if self._beam.progress["needed"][0] > MAX_CANDIDATES:
                raise InputError(f"one frame has over {MAX_CANDIDATES:,} candidates. Use a smaller beam")
            self._beam = self._beam.enlarged()
        if not finish:
            return []
        self._frames_held = None
        return self._spell(output, list(map(self.writing, phrases)), start)

    def writing(self, called: PhraseList) -> Writing:
        return self._fuser.writing(called, self._fusion.weights.bias != 0)

    @property
    def links(self) -> Records:
        return self._beam.links[: self._beam.progress["links"][0]]

    def peek(self, since: int) -> tuple[Records, int]:
        """Return the best path's tokens from frame `since` on, and how many of them all hypotheses share."""
        tokens = np.empty(max(0, (self._frames_held or 0) - since), LINK)
        count, unshared = ctc.peek(self._beam, since, tokens) if len(tokens) else (0, 0)
        return tokens[:count][::-1], count - unshared

    def spell(self, tokens: Records, writing: Writing, start: float) -> Hypothesis:
        """Write out a stretch of a path."""
        results = np.zeros(1, RESULT)
        results["last"] = len(tokens)
        return self._spell(
            Output(results, tokens[::-1].copy(), np.array([1, len(tokens)])), [writing], start
        )[0]

    def _spell(self, output: Output, writings: Sequence[Writing], start: float) -> list[Hypothesis]:
        searched = self._settings.beam > 1
        return hypotheses_of(
            output, self.surface, float(self._frame_seconds), float(start), writings, searched
        )

    def _bad_frame(self, job: int) -> InputError:
        which = "" if self._first_utterance is None else f" of utterance {self._first_utterance + job}"
        return InputError(
            f"frame {self._beam.progress['frame'][0]}{which} holds NaN, +inf or no finite score. "
            "If the model ran in float16, run it in bfloat16 or float32"
        )


class NbestSession:
    """Two searches side by side. A list needs the one that keeps texts with the same future apart. But on
    long audio those crowd out other futures, so the recombining search often finds a better best."""

    def __init__(self, best: Session, listing: Session, nbest: int) -> None:
        self.best, self._listing, self._nbest = best, listing, nbest
        self.promised = ""  # a beginning that the first search is known to keep, and the list must too

    def run(
        self, batch: Sequence[Any], phrases: Sequence[PhraseList], *, finish: bool, start: float = 0.0
    ) -> list[Hypothesis]:
        merged = []
        found = [
            session.run(batch, phrases, finish=finish, start=start) for session in (self.best, self._listing)
        ]
        for best, listed in zip(*found, strict=True):
            fitting = (each for each in listed.nbest if each.text.startswith(self.promised))
            ranked = sorted((best, *fitting), key=lambda hypothesis: -hypothesis.scores.total)
            twins = [i for i, each in enumerate(ranked) if each.text == best.text]
            first, *others = (each for i, each in enumerate(ranked) if i not in twins[1:])
            merged.append(first._replace(alternatives=tuple(others[: self._nbest - 1])))
        return merged


def _address(array: np.ndarray[Any, Any]) -> int:
    return array.ctypes.data if len(array) else 0

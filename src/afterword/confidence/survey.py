"""Evidence for a CTC model's words, from its frames and its lattices.

An n-best list would not do: on long audio its texts differ in a few places only, and all else looks certain.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from afterword.confidence.lists import key_of, with_evidence
from afterword.lattices.confusion import Slot
from afterword.lattices.lattice import Lattice, in_series
from afterword.metrics.alignment import unit_alignment
from afterword.records import Chunk, Hypothesis, Transcript, Word
from afterword.search.decoder import CTCDecoder
from afterword.search.frames import as_log_probs

# Models are too sure of themselves. Flatter posteriors tell right words from wrong ones better.
_SCALE = 0.4


class Survey:
    """Takes in an utterance stretch by stretch, and keeps a few numbers for each frame and word."""

    def __init__(self, decoder: CTCDecoder, keep_lattices: bool = False) -> None:
        self._decoder, self._keep_lattices = decoder, keep_lattices
        self._entropies: list[NDArray[np.float32]] = []
        self._slots: list[Slot] = []
        self._lattices: list[Lattice] = []

    def add(self, chunk: Chunk) -> None:
        if chunk.frames is None:
            return
        logps = as_log_probs(chunk.frames, len(self._decoder.labels))
        lattice = self._decoder.lattice(logps, chunk.utterance.phrases, start=chunk.start)
        self._entropies.append(-(np.exp(logps) * np.maximum(logps, -1e4)).sum(1))
        self._slots += lattice.confusion_network(_SCALE).slots
        self._lattices += [lattice] * self._keep_lattices

    def finish(self, last: Chunk, best: Hypothesis) -> Transcript:
        """Give the words their evidence, and be ready for another utterance."""
        utterance, entropies = last.utterance, np.concatenate([*self._entropies, np.zeros(1, np.float32)])
        spans = (self._frames_of(word, utterance.start or 0, len(entropies)) for word in best.words)
        best = with_evidence(
            best,
            entropy=[round(float(entropies[span].max()), 4) + 0.0 for span in spans],
            posterior=self._posteriors([key_of(word.word) for word in best.words]),
        )
        lattice = in_series(self._lattices, utterance.id) if self._lattices else None
        self._entropies, self._slots, self._lattices = [], [], []
        return (
            Transcript(utterance, None, last.error)
            if last.error
            else Transcript(utterance, best, None, lattice)
        )

    def _frames_of(self, word: Word, start: float, frames: int) -> slice:
        """A frame on each side shows doubt about where the word starts and ends."""
        first, last = ((time - start) / self._decoder.frame_seconds for time in (word.start, word.end))
        return slice(min(max(0, math.floor(first - 0.5)), frames - 1), math.ceil(last + 0.5))

    def _posteriors(self, words: Sequence[str]) -> list[float]:
        """Line the words up with the slots' winners. Where they differ, look in the slots around."""
        winners = [i for i, slot in enumerate(self._slots) if slot.choices[0][0]]
        alignment = unit_alignment([key_of(self._slots[i].choices[0][0]) for i in winners], words)
        bounds, posteriors = [-1, *winners, len(self._slots)], []
        for kind, i, j in alignment.columns():
            if kind != "delete":
                first, last = bounds[i] + 1, bounds[i + 1 + (kind != "insert")]
                near = [self._slots[winners[i]]] if kind == "equal" else self._slots[first:last]
                found = (sum(p for word, p in slot.choices if key_of(word) == words[j]) for slot in near)
                posteriors.append(min(1.0, round(max(found, default=0.0), 5)))
        return posteriors

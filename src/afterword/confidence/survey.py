"""Evidence for a CTC model's words, from its frames and its lattices.

An n-best list would not do: on long audio its texts differ in a few places only, and all else looks certain.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from afterword.confidence.lists import key_of, keys_of, with_evidence
from afterword.lattices.confusion import Slot
from afterword.lattices.lattice import Lattice, in_series
from afterword.metrics.alignment import unit_alignment
from afterword.records import Chunk, Hypothesis, Transcript, Word
from afterword.search.decoder import CTCDecoder
from afterword.search.frames import as_log_probs

# Models are too sure of themselves. Flatter posteriors tell right words from wrong ones better.
_SCALE = 0.4
_MOST_ARCS, _NARROWER = 10_000, (8, 6, 4, 2, 1, 0)  # noise gives more, which would take long to line up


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
        self._lattices += [lattice] * self._keep_lattices
        for margin in _NARROWER:
            if len(lattice.arcs) > _MOST_ARCS:
                lattice = lattice.pruned(margin)
        self._slots += lattice.confusion_network(_SCALE).slots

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
        winners = [(key, i) for i, slot in enumerate(self._slots) for key in keys_of(slot.choices[0][0])]
        columns = unit_alignment([key for key, _ in winners], words).columns()
        places, posteriors = [0, *(i for _, i in winners), len(self._slots)], []
        for same, group in itertools.groupby(columns, lambda column: column.kind == "equal"):
            run = list(group)
            if same:
                posteriors += [_share(self._slots[places[i + 1]], words[j]) for _, i, j in run]
                continue
            around = self._slots[places[run[0].reference] : places[run[-1].reference + 1] + 1]
            # A word that is in no slot was respelled by a phrase list, and is as sure as what it replaces.
            replaced = min(
                (self._slots[places[i + 1]].choices[0][1] for kind, i, _ in run if kind != "insert"),
                default=0.0,
            )
            found = (
                max((_share(slot, words[j]) for slot in around), default=0.0)
                for kind, _, j in run
                if kind != "delete"
            )
            posteriors += [share or replaced for share in found]
        return [min(1.0, round(share, 5)) for share in posteriors]


def _share(slot: Slot, key: str) -> float:
    """A choice can be several words, where a token of a script without spaces holds several."""
    return sum(share for word, share in slot.choices if key in keys_of(word))

"""What training asks of a model."""

import abc
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
import torch

from afterword.audio import Samples
from afterword.models.batching import batches
from afterword.models.ctc import CTCModel
from afterword.models.encodings import EncoderModel
from afterword.models.vad import speech_probabilities
from afterword.records import Chunk, Utterance
from afterword.search.label_decoder import LabelDecoder
from afterword.search.pruning import Pruning

Tokens: TypeAlias = Sequence[int]
AnyModel = TypeVar("AnyModel", bound=CTCModel | EncoderModel)
LabelModel = TypeVar("LabelModel", bound=EncoderModel)

_BATCH_SECONDS = {"cpu": 30, "cuda": 120}  # whose activations are held at once
_SHORTEST_SECONDS = 0.5  # wav2vec 2.0 masks a fifth of a second at a time


class Heard(NamedTuple):
    """A clip, after the encoder."""

    states: torch.Tensor  # [frames, width]
    samples: Samples
    language: str | None


class Learner(abc.ABC, Generic[AnyModel]):
    """It shares its network with `model`, so searches see every change."""

    def __init__(self, model: AnyModel, trains_encoder: bool) -> None:
        self.model, self.trains_encoder = model, trains_encoder

    @abc.abstractmethod
    def log_likelihoods(self, heard: Sequence[Heard], lists: Sequence[Sequence[Tokens]]) -> torch.Tensor:
        """Score each clip's texts, all in one row. A text that does not fit its clip gets -inf."""

    @abc.abstractmethod
    def search(self, heard: Sequence[Heard], nbest: int) -> list[list[str]]:
        """Return each clip's likeliest texts."""

    def refresh(self) -> None:
        """Let the searches see the weights as they are now."""

    def hear(self, clips: Sequence[Samples], languages: Sequence[str | None]) -> list[Heard]:
        least = round(_SHORTEST_SECONDS * self.model.rate)
        padded = [np.pad(clip, (0, max(0, least - len(clip)))) for clip in clips]
        return list(map(Heard, self._encode(padded), padded, languages))

    def batches(self, clips: Sequence[Samples]) -> Iterator[list[int]]:
        """Split a step's clips into those that go through the network together."""
        budget = _BATCH_SECONDS.get(self.model.device.type, _BATCH_SECONDS["cpu"]) * self.model.rate
        return batches(dict(enumerate(map(self._cost, clips))), budget, self.model.can_pad)

    def _cost(self, clip: Samples) -> int:
        return len(clip)

    def _encode(self, clips: list[Samples]) -> list[torch.Tensor]:
        return [states.to(self.model.device) for states in self.model.encode(clips)]


class LabelLearner(Learner[LabelModel]):
    """For transducers and attention models."""

    def __init__(self, model: LabelModel, trains_encoder: bool) -> None:
        super().__init__(model, trains_encoder)
        self._decoder: LabelDecoder | None = None

    def search(self, heard: Sequence[Heard], nbest: int) -> list[list[str]]:
        model = self.model
        self._decoder = self._decoder or LabelDecoder(model, keep_faint=True)
        pruning = replace(Pruning.for_labels(bool(model.transduction)).for_list(nbest), beam=nbest)
        chunks = [
            Chunk(
                Utterance(""),
                model.as_frames(states),
                True,
                seconds=len(samples) / model.rate,
                speech=speech_probabilities(samples, model.rate).tolist(),
                language=language,
            )
            for states, samples, language in heard
        ]
        self.refresh()
        found = self._decoder.using(pruning=pruning).stretches(chunks, nbest)
        return [[each.text for each in best.nbest] for _, best in found]

    def _encode(self, clips: list[Samples]) -> list[torch.Tensor]:
        if self.trains_encoder:
            return super()._encode(clips)
        return list(map(self.model.states_of, self.model.frames_of(clips)))


def padded(rows: Sequence[Sequence[int]], filler: int, device: torch.device) -> torch.Tensor:
    longest = max(map(len, rows))
    return torch.tensor([[*row, *[filler] * (longest - len(row))] for row in rows], dtype=torch.long).to(
        device
    )

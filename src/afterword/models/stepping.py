"""What every attention model's decoder does around its network."""

import abc

import numpy as np
import torch
from numpy.typing import NDArray

from afterword.models.encodings import EncoderModel, proposals_of
from afterword.search.protocols import Indices, LogProbs, Proposals


class AttentionStepper(abc.ABC):
    """Meets `Stepper` and `TokenLM`. Only the newest prefixes have a state: they are its rows."""

    def __init__(self, model: EncoderModel, logits: torch.Tensor) -> None:
        self._tensor, self._first, self._logps = model.tensor, 0, logits.log_softmax(1, torch.float32)

    @abc.abstractmethod
    def _step(self, rows: Indices, tokens: Indices) -> torch.Tensor:
        """Make the new rows from those given, each followed by its token. Return [rows, labels] logits."""

    @abc.abstractmethod
    def internal_lm(self) -> "AttentionStepper": ...

    def extend(self, parents: Indices, tokens: Indices) -> None:
        logits = self._step(parents - self._first, tokens)
        self._first += len(self._logps)
        self._logps = logits.log_softmax(1, torch.float32)

    def propose(self, prefixes: Indices, utterances: Indices, frames: Indices, count: int) -> Proposals:
        return proposals_of(self._logps, count)

    def score(self, prefixes: Indices, tokens: Indices) -> LogProbs:
        return self._logps[self._tensor(prefixes - self._first)[:, None], self._tensor(tokens)].cpu().numpy()

    def attention(self, utterance: int, prefixes: Indices, frames: int) -> NDArray[np.float32] | None:
        return None

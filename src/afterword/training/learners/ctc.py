"""CTC models."""

import itertools
from collections.abc import Sequence

import torch

from afterword.models.ctc import CTCModel
from afterword.search.decoder import CTCDecoder
from afterword.search.pruning import Pruning
from afterword.training.learners.base import Heard, Learner, Tokens

_PRUNING = Pruning(32, 16.0, 10.0)  # wide, as a confident model would otherwise give lists of one


class CTCLearner(Learner[CTCModel]):
    def __init__(self, model: CTCModel) -> None:
        super().__init__(model, trains_encoder=True)
        self._decoder = CTCDecoder(model.labels, model.blank, pruning=_PRUNING)

    def log_likelihoods(self, heard: Sequence[Heard], lists: Sequence[Sequence[Tokens]]) -> torch.Tensor:
        rows = [each.states for each, texts in zip(heard, lists, strict=True) for _ in texts]
        texts, device = list(itertools.chain.from_iterable(lists)), self.model.device
        losses = torch.nn.functional.ctc_loss(
            torch.nn.utils.rnn.pad_sequence(rows),
            torch.tensor(list(itertools.chain.from_iterable(texts)), dtype=torch.long, device=device),
            torch.tensor(list(map(len, rows))),
            torch.tensor(list(map(len, texts))),
            self.model.blank,
            reduction="none",
            zero_infinity=True,
        )
        fits = [_frames_needed(tokens) <= len(row) for row, tokens in zip(rows, texts, strict=True)]
        return -losses.where(torch.tensor(fits, device=device), torch.inf)

    def search(self, heard: Sequence[Heard], nbest: int) -> list[list[str]]:
        found = self._decoder.decode_batch(
            [each.states.detach().cpu().numpy() for each in heard], nbest=nbest
        )
        return [[each.text for each in best.nbest] for best in found]


def _frames_needed(tokens: Tokens) -> int:
    return len(tokens) + sum(a == b for a, b in itertools.pairwise(tokens))

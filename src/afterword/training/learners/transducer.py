"""RNN-T and TDT."""

from collections.abc import Sequence

import torch
from torch.utils.checkpoint import checkpoint

from afterword.models.transducer import TransducerModel
from afterword.threads import slices
from afterword.training.learners.base import Heard, LabelLearner, Tokens, padded
from afterword.training.learners.paths import moves_of, sum_over_paths

_MOST_LOGITS = 1 << 23  # held at once; half a minute of one text has 300 million


class TransducerLearner(LabelLearner[TransducerModel]):
    def __init__(self, model: TransducerModel, trains_encoder: bool) -> None:
        super().__init__(model, trains_encoder)
        assert model.transduction
        durations = model.transduction.durations
        self._moves = moves_of(durations)
        self._writes = [move.labels for move in self._moves]
        self._lasts = [durations.index(move.frames) for move in self._moves if durations]

    def refresh(self) -> None:
        with torch.no_grad():
            self.model.lay_out_cells()

    def log_likelihoods(self, heard: Sequence[Heard], lists: Sequence[Sequence[Tokens]]) -> torch.Tensor:
        blank, scored = self.model.end, []
        texts = [(each.states, tokens) for each, own in zip(heard, lists, strict=True) for tokens in own]
        table = padded([[blank, *tokens, blank] for _, tokens in texts], blank, self.model.device)
        self.model.network.decoder.lstm.train()  # it has no dropout, and cuDNN gives no gradient otherwise
        with torch.autocast(self.model.device.type, enabled=False):  # which would run it in float16
            predictions = self.model.network.decoder(table[:, :-1])
        for (states, tokens), row, predicted in zip(texts, table, predictions, strict=True):
            own = predicted[: len(tokens) + 1], row[1 : len(tokens) + 2]
            parts = slices(len(states), max(1, _MOST_LOGITS // (len(own[0]) * len(self.model.labels))))
            if len(parts) == 1:
                weights = self._weights(states, *own)
            else:
                weights = torch.cat(
                    [checkpoint(self._weights, states[part], *own, use_reentrant=False) for part in parts]
                )
            scored.append(sum_over_paths(weights, self._moves))
        return torch.stack(scored)

    def _weights(
        self, states: torch.Tensor, predicted: torch.Tensor, following: torch.Tensor
    ) -> torch.Tensor:
        """Return each move's log-probability, as [frames, labels + 1, moves]."""
        width = len(self.model.labels)
        logits = self.model.network.joint(predicted[None], states[:, None]).float()
        wanted = torch.stack([torch.full_like(following, self.model.end), following], 1)[:, self._writes]
        weights: torch.Tensor = (
            logits[..., :width].log_softmax(2).gather(2, wanted.expand(len(states), -1, -1))
        )
        return weights + logits[..., width:].log_softmax(2)[..., self._lasts] if self._lasts else weights

"""Attention models that run through transformers' own decoder, by teacher forcing."""

from collections.abc import Sequence

import torch

from afterword.models.generative import GenerativeModel
from afterword.training.learners.base import Heard, LabelLearner, Tokens, padded

_PADDING = -1


class GenerativeLearner(LabelLearner[GenerativeModel]):
    def log_likelihoods(self, heard: Sequence[Heard], lists: Sequence[Sequence[Tokens]]) -> torch.Tensor:
        model, scores = self.model, []
        for each, texts in zip(heard, lists, strict=True):
            wanted = padded([[*text, model.end] for text in texts], _PADDING, model.device)
            logits = model.logits_along(each.states, wanted[:, :-1].clamp(min=0))
            losses = torch.nn.functional.cross_entropy(
                logits.flatten(0, 1), wanted.flatten(), ignore_index=_PADDING, reduction="none"
            )
            scores.append(-losses.view(wanted.shape).sum(1))
        return torch.cat(scores)

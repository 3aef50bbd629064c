"""The losses of a step's examples."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence

from afterword.errors import holding_warnings
from afterword.metrics.counts import ErrorCounter
from afterword.text.normalizers import Tokenizer
from afterword.training.clips import read_clips
from afterword.training.examples import Example
from afterword.training.learners.base import Heard, Learner
from afterword.training.mwer import mwer_loss
from afterword.training.spelling import Speller

LIKELIHOOD_WEIGHT = 0.01  # beside MWER


class Loss(NamedTuple):
    """For the part of a step that went through the network together."""

    value: torch.Tensor  # the parts add up to the step's
    shown: float  # over `size`, it is the loss that is reported
    size: int


class Likelihood:
    """The reported loss is nats a token."""

    def __init__(self, learner: Learner[Any], examples: Sequence[Example]) -> None:
        self._learner, self._examples = learner, examples
        self.unfit: set[str] = set()  # ids of texts that have more tokens than their audio has room for

    def __call__(self, rows: Sequence[int]) -> Iterator[Loss]:
        tokens = sum(len(self._examples[i].tokens) + 1 for i in rows)
        for examples, heard in self._heard(rows):
            scores = self._learner.log_likelihoods(heard, [[each.tokens] for each in examples])
            total = self._surprise(examples, scores)
            yield Loss(total / tokens, total.item(), sum(len(each.tokens) + 1 for each in examples))

    def _heard(self, rows: Sequence[int]) -> Iterator[tuple[list[Example], list[Heard]]]:
        clips = read_clips([self._examples[i].utterance for i in rows], self._learner.model.rate)
        for batch in self._learner.batches(clips):
            examples = [self._examples[rows[i]] for i in batch]
            yield (
                examples,
                self._learner.hear([clips[i] for i in batch], [each.language for each in examples]),
            )

    def _surprise(self, examples: Sequence[Example], scores: torch.Tensor) -> torch.Tensor:
        unfit = scores == -torch.inf
        self.unfit.update(each.utterance.id for each in itertools.compress(examples, unfit.tolist()))
        return -scores.masked_fill(unfit, 0).sum()


class ExpectedErrors(Likelihood):
    """MWER, on lists from the model as it is at each step. The reported loss is expected errors a word."""

    def __init__(
        self,
        learner: Learner[Any],
        examples: Sequence[Example],
        speller: Speller,
        tokenizer: Tokenizer,
        nbest: int,
    ) -> None:
        super().__init__(learner, examples)
        self._speller, self._tokenizer, self._nbest = speller, tokenizer, nbest

    def __call__(self, rows: Sequence[int]) -> Iterator[Loss]:
        device = self._learner.model.device
        for examples, heard in self._heard(rows):
            with torch.no_grad(), holding_warnings(), torch.autocast(device.type, enabled=False):
                lists = list(map(self._spelled, self._learner.search(heard, self._nbest)))
            # The reference is scored last, unless it is among the hypotheses.
            scored = [own | {each.text: each.tokens} for own, each in zip(lists, examples, strict=True)]
            flat = self._learner.log_likelihoods(heard, [list(own.values()) for own in scored])
            scores = pad_sequence(list(torch.split(flat, list(map(len, scored)))), True, -torch.inf)
            counter = ErrorCounter([each.text for each in examples], self._tokenizer)
            errors = torch.zeros(scores.shape)
            for i, own in enumerate(lists):
                errors[i, : len(own)] = torch.tensor(counter.of([(i, text) for text in own]))
            listed = torch.arange(scores.shape[1]) < torch.tensor(list(map(len, lists)))[:, None]
            errors, listed = errors.to(device), listed.to(device)
            places = [list(own).index(each.text) for own, each in zip(scored, examples, strict=True)]
            surprise = self._surprise(examples, scores[range(len(scores)), places])
            loss = mwer_loss(scores, errors, listed, reduction="sum") + LIKELIHOOD_WEIGHT * surprise
            expected = (scores.detach().where(listed, -torch.inf).softmax(1) * errors).nansum()
            yield Loss(loss / len(rows), expected.item(), int(counter.lengths.sum()))

    def _spelled(self, texts: Sequence[str]) -> dict[str, list[int]]:
        spelled = ((text, self._speller.tokens(text)) for text in texts)
        return {text: tokens for text, tokens in spelled if tokens is not None and self._speller.fits(tokens)}

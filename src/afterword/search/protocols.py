"""What the transducer and attention searches need of a model. They know no model by name, and no torch.

A search grows a tree of *prefixes*. Prefix i, for i under the batch size, is utterance i's empty one. Each
call to `extend` numbers its new prefixes on from there, and a model keeps what state it needs for them.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.records import Chunk

Indices: TypeAlias = NDArray[np.int64]
LogProbs: TypeAlias = NDArray[np.float32]


class Proposals(NamedTuple):
    """Each hypothesis's likeliest next tokens, best first."""

    tokens: Indices  # [hypotheses, count]
    logps: LogProbs  # [hypotheses, count]
    durations: LogProbs  # [hypotheses, durations]; with no columns unless the model predicts them


class TokenLM(Protocol):
    """A language model over the recognizer's own tokens."""

    def extend(self, parents: Indices, tokens: Indices) -> None: ...

    def score(self, prefixes: Indices, tokens: Indices) -> LogProbs:
        """Score [prefixes, count] next tokens. The model's `end` label stands for the end of the text."""


class Stepper(Protocol):
    """A model's decoder over one batch. An attention search asks only about the newest prefixes, all of
    them, in order, and grouped by utterance.
    """

    def extend(self, parents: Indices, tokens: Indices) -> None: ...

    def propose(self, prefixes: Indices, utterances: Indices, frames: Indices, count: int) -> Proposals: ...

    def internal_lm(self) -> TokenLM:
        """The same decoder with the acoustic input removed."""

    def attention(self, utterance: int, prefixes: Indices, frames: int) -> NDArray[np.float32] | None:
        """Where the token after each prefix was heard, as [heads, prefixes, frames], if the model can say."""


class Transduction(NamedTuple):
    durations: tuple[int, ...]  # in frames, for TDT; empty for RNN-T
    most_symbols: int  # on one frame


class LabelModel(Protocol):
    """A model whose next token depends on the tokens before it."""

    labels: list[str]
    end: int  # a transducer's blank, or an attention model's end of text
    frame_seconds: float
    transduction: Transduction | None  # None for an attention model

    def batch_size(self, beam: int) -> int:
        """How many chunks to decode at once."""

    def most_tokens(self, prompt: str) -> int:
        """The longest transcript of one chunk. A prompt that the model cannot take is an error."""

    def begin(self, chunks: Sequence[Chunk], prompt: str) -> Stepper: ...


class NeuralLM(Protocol):
    def batch_size(self, beam: int) -> int: ...

    def begin(self, utterances: int) -> TokenLM: ...

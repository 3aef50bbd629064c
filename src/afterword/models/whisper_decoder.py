"""Whisper's decoder for a beam search. An utterance's hypotheses share one copy of its keys and values.

transformers keeps a copy for each hypothesis, and reading those is most of the time of its beam search.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from afterword.models.encodings import EncoderModel
from afterword.models.stepping import AttentionStepper
from afterword.search.protocols import Indices

Heads = Sequence[Sequence[int]]  # pairs of layer and head

_CACHED_SCORES = 1 << 18  # past this many for one head, heads go one by one to stay in the CPU's cache
_ROOM = 8  # tokens; the cache grows in steps, so that kernels see few shapes


def attend(
    query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor | None = None
) -> torch.Tensor:
    """Attention over [batch, heads, length, width], with the query scaled already. `mask` is added."""
    if query.device.type != "cpu" or query.dtype != torch.bfloat16:
        return torch.nn.functional.scaled_dot_product_attention(query, keys, values, mask, scale=1.0)
    # torch's fused kernel computes in float32 on most CPUs, at under half the speed of plain products.
    if mask is not None:
        return (query @ keys.mT).add_(mask).softmax(-1) @ values
    if query.shape[2] * keys.shape[2] < _CACHED_SCORES:
        return (query @ keys.mT).softmax(-1) @ values
    heads = zip(query.flatten(0, 1), keys.flatten(0, 1), values.flatten(0, 1), strict=True)
    return torch.stack([(q @ k.T).softmax(-1) @ v for q, k, v in heads]).view(query.shape)


class WhisperDecoder:
    """Rows are hypotheses, grouped by utterance. Each utterance that has any holds a slot of keys."""

    def __init__(
        self, model: EncoderModel, network: Any, encoded: Sequence[torch.Tensor], timing: Heads
    ) -> None:
        self._tensor, self._decoder, self._timing = model.tensor, network.model.decoder, timing
        config = network.config
        self._shape = config.decoder_attention_heads, config.d_model // config.decoder_attention_heads
        # [layers, keys and values, slots, heads, frames, width]
        self._heard = encoded[0].new_empty(
            config.decoder_layers, 2, len(encoded), self._shape[0], len(encoded[0]), self._shape[1]
        )
        for slot, states in enumerate(encoded):
            for heard, layer in zip(self._heard, self._decoder.layers, strict=True):
                for side, projection in enumerate((layer.encoder_attn.k_proj, layer.encoder_attn.v_proj)):
                    heard[side, slot] = projection(states).unflatten(1, self._shape).transpose(0, 1)
        self._timing_keys = [self._heard[layer, 0, :, head].clone() for layer, head in timing]
        self._timing_queries: list[torch.Tensor] = []  # for each step: [rows, timing heads, width]
        self._slots = np.arange(len(encoded))  # of each row
        self._open = len(encoded)  # slots in use
        # For each layer's keys and values: [rows, heads, room for tokens, width]
        self._said = [[self._heard[0, 0, :, :, :0]] * 2 for _ in self._decoder.layers]
        self._length = 0

    def start(self, openings: Indices) -> torch.Tensor:
        """Read [utterances, length] tokens. Return each row's last hidden state."""
        return self.step(np.arange(len(openings)), openings)

    def step(self, rows: Indices, tokens: Indices) -> torch.Tensor:
        """Make new rows from those given, each followed by its [length] tokens."""
        places, width = self._seat(rows)
        indices = self._tensor(np.column_stack([rows, places, tokens]))
        past, self._length = self._length, self._length + tokens.shape[1]
        room = self._length + -self._length % _ROOM
        future = self._heard.new_full((tokens.shape[1], room), -torch.inf).triu_(past + 1)
        x = (
            self._decoder.embed_tokens(indices[:, 2:])
            + self._decoder.embed_positions.weight[past : self._length]
        )
        queries = []
        for i, layer in enumerate(self._decoder.layers):
            self._said[i] = [_with_room(side.index_select(0, indices[:, 0]), room) for side in self._said[i]]
            x += self._recall(layer.self_attn, layer.self_attn_layer_norm(x), self._said[i], future)
            heads = layer.encoder_attn
            query = (
                heads.q_proj(layer.encoder_attn_layer_norm(x)).mul_(heads.scaling).unflatten(2, self._shape)
            )
            x += heads.out_proj(self._listen(query, self._heard[i, :, : self._open], indices[:, 1], width))
            x += layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
            queries.append(query[:, -1])
        if self._timing:
            self._timing_queries.append(
                torch.stack([queries[layer][:, head] for layer, head in self._timing], 1)
            )
        hidden: torch.Tensor = self._decoder.layer_norm(x[:, -1])
        return hidden

    def attention(self, utterance: int, prefixes: Indices, frames: int) -> torch.Tensor:
        if len(self._timing_queries) > 1:
            self._timing_queries = [torch.cat(self._timing_queries)]
        queries = self._timing_queries[0][self._tensor(prefixes)].transpose(0, 1)
        keys = torch.stack([keys[utterance, :frames] for keys in self._timing_keys])
        return (queries.float() @ keys.float().mT).softmax(-1)

    def _seat(self, rows: Indices) -> tuple[Indices, int]:
        """Close up the slots of finished utterances. Return each row's place in a [slots, width] grid."""
        slots = self._slots[rows]
        used, firsts, counts = np.unique(slots, return_index=True, return_counts=True)
        seats = np.arange(len(rows)) - firsts[np.searchsorted(used, slots)]
        self._open = len(used)
        for free, moved in zip(
            np.setdiff1d(np.arange(len(used)), used), used[used >= len(used)], strict=True
        ):
            self._heard[:, :, free] = self._heard[:, :, moved]
            slots[slots == moved] = free
        self._slots = slots
        return slots * counts.max() + seats, int(counts.max())

    def _recall(
        self, heads: Any, x: torch.Tensor, said: list[torch.Tensor], future: torch.Tensor
    ) -> torch.Tensor:
        """Self-attention, which adds the new tokens to `said`."""
        query, *new = (
            each(x).unflatten(2, self._shape).transpose(1, 2)
            for each in (heads.q_proj, heads.k_proj, heads.v_proj)
        )
        for side, states in zip(said, new, strict=True):
            side[:, :, self._length - x.shape[1] : self._length] = states
        mixed = attend(query.mul_(heads.scaling), said[0], said[1], future)
        result: torch.Tensor = heads.out_proj(mixed.transpose(1, 2).flatten(2))
        return result

    def _listen(
        self, query: torch.Tensor, heard: torch.Tensor, places: torch.Tensor, width: int
    ) -> torch.Tensor:
        """Cross-attention for [rows, length, heads, width] queries."""
        grid = query.new_zeros(self._open * width, *query.shape[1:]).index_copy_(0, places, query)
        mixed = attend(grid.view(self._open, -1, *self._shape).transpose(1, 2), heard[0], heard[1])
        return mixed.transpose(1, 2).reshape(len(grid), query.shape[1], -1).index_select(0, places)


def _with_room(said: torch.Tensor, room: int) -> torch.Tensor:
    return said if said.shape[2] == room else torch.nn.functional.pad(said, (0, 0, 0, room - said.shape[2]))


class WhisperStepper(AttentionStepper):
    def __init__(
        self,
        model: EncoderModel,
        network: Any,
        head: Callable[[torch.Tensor], torch.Tensor],
        openings: Indices,
        suppressed: torch.Tensor,
        suppressed_first: torch.Tensor,
        encoded: Sequence[torch.Tensor],
        timing: Heads,
    ) -> None:
        self._arguments = model, network, head, openings, suppressed, suppressed_first
        self._silence = [torch.zeros_like(encoded[0][:1])] * len(encoded)
        self._decoder = WhisperDecoder(model, network, encoded, timing)
        self._head, self._suppressed = head, suppressed
        super().__init__(
            model, self._logits(self._decoder.start(openings)).index_fill_(1, suppressed_first, -torch.inf)
        )

    def _step(self, rows: Indices, tokens: Indices) -> torch.Tensor:
        return self._logits(self._decoder.step(rows, tokens[:, None]))

    def internal_lm(self) -> "WhisperStepper":
        return WhisperStepper(*self._arguments, self._silence, ())

    def attention(self, utterance: int, prefixes: Indices, frames: int) -> NDArray[np.float32]:
        return self._decoder.attention(utterance, prefixes, frames).cpu().numpy()

    def _logits(self, hidden: torch.Tensor) -> torch.Tensor:
        return self._head(hidden).index_fill_(1, self._suppressed, -torch.inf)

"""Whisper, by teacher forcing. Most of its decoder's work is on the frames, so that is done sparingly."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from afterword.audio import Samples
from afterword.audio.pauses import LONGEST_SECONDS
from afterword.models.whisper import WhisperModel
from afterword.models.whisper_decoder import attend
from afterword.training.learners.base import Heard, LabelLearner, Tokens, padded

_DECODER_SHARE = 8  # a clip's activations without the encoder's are about this much smaller
_FEW_TOKENS = 48  # up to here it is less work to project the queries than the frames


class _Prefixes:
    """One clip's texts as a tree, so that what they share is computed once."""

    def __init__(self, opening: Tokens, texts: Sequence[Tokens], end: int) -> None:
        nodes: dict[tuple[int, int], int] = {}  # by parent and token
        self.targets: list[list[tuple[int, int]]] = []  # each text's tokens, with the nodes that they follow
        for text in texts:
            path = [-1]
            for token in (*opening, *text):
                path.append(nodes.setdefault((path[-1], token), len(nodes)))
            self.targets.append(list(zip(path[len(opening) :], [*text, end], strict=True)))
        self.tokens = [token for _, token in nodes]
        self.sees = np.eye(len(nodes), dtype=np.bool_)  # a node sees itself and its ancestors
        for node, (parent, _) in enumerate(nodes):
            self.sees[node] |= self.sees[parent] & (parent >= 0)


class WhisperLearner(LabelLearner[WhisperModel]):
    def log_likelihoods(self, heard: Sequence[Heard], lists: Sequence[Sequence[Tokens]]) -> torch.Tensor:
        model = self.model
        trees = [
            _Prefixes(model.opening(each.language or "en", ""), texts, model.end)
            for each, texts in zip(heard, lists, strict=True)
        ]
        tokens = padded([tree.tokens for tree in trees], model.end, model.device)
        size = tokens.shape[1]
        sees = np.tile(np.eye(size, dtype=np.bool_), (len(trees), 1, 1))
        for own, tree in zip(sees, trees, strict=True):
            own[: len(tree.sees), : len(tree.sees)] = tree.sees
        hidden = self._decode(
            tokens, torch.from_numpy(sees).to(model.device), [each.states for each in heard]
        )
        texts = [
            [(i * size + node, token) for node, token in text]
            for i, tree in enumerate(trees)
            for text in tree.targets
        ]
        nodes, wanted = np.concatenate(texts).T
        scored, rows = np.unique(nodes, return_inverse=True)
        logps = model.network.proj_out(hidden.flatten(0, 1)[model.tensor(scored)]).log_softmax(
            1, torch.float32
        )
        scores = torch.split(logps[model.tensor(rows), model.tensor(wanted)], list(map(len, texts)))
        return torch.stack([each.sum() for each in scores])

    def _decode(self, tokens: torch.Tensor, sees: torch.Tensor, frames: list[torch.Tensor]) -> torch.Tensor:
        decoder, states = self.model.network.model.decoder, torch.stack(frames)
        x = decoder.embed_tokens(tokens) + decoder.embed_positions.weight[sees.sum(2) - 1]
        hidden_from = torch.where(sees, 0.0, -torch.inf)[:, None]
        listen = _listen_with_few if tokens.shape[1] <= _FEW_TOKENS else _attend_to
        for layer in decoder.layers:
            y = layer.self_attn_layer_norm(x)
            x = x + _attend_to(layer.self_attn, y, y, hidden_from)
            x = x + listen(layer.encoder_attn, layer.encoder_attn_layer_norm(x), states)
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        hidden: torch.Tensor = decoder.layer_norm(x)
        return hidden

    def _cost(self, clip: Samples) -> int:
        return LONGEST_SECONDS * self.model.rate // (1 if self.trains_encoder else _DECODER_SHARE)


def _attend_to(
    heads: Any, x: torch.Tensor, states: torch.Tensor, mask: torch.Tensor | None = None
) -> torch.Tensor:
    projected = heads.q_proj(x) * heads.scaling, heads.k_proj(states), heads.v_proj(states)
    query, keys, values = (each.unflatten(2, (heads.num_heads, -1)).transpose(1, 2) for each in projected)
    result: torch.Tensor = heads.out_proj(attend(query, keys, values, mask).transpose(1, 2).flatten(2))
    return result


def _listen_with_few(heads: Any, x: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
    """The same without keys or values: q (X K)' is (q K') X', and A (X V) is (A X) V."""
    width, shape = states.shape[2], (heads.num_heads, -1)
    basis = torch.eye(
        width + 1, width, device=x.device
    )  # reads off a layer's matrix and bias, adapter included
    to_keys, to_values = heads.k_proj(basis[:-1]), heads.v_proj(basis)
    to_values, bias = to_values[:-1] - to_values[-1], to_values[-1]
    query = (heads.q_proj(x) * heads.scaling).unflatten(2, shape)
    wide = torch.einsum("bthd,whd->bthw", query, to_keys.unflatten(1, shape))
    mixed = ((wide.flatten(1, 2) @ states.mT).softmax(2) @ states).view(wide.shape)
    values = torch.einsum("bthw,whd->bthd", mixed, to_values.unflatten(1, shape)).flatten(2) + bias
    result: torch.Tensor = heads.out_proj(values)
    return result

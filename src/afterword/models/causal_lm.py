"""A causal neural LM that scores a recognizer's tokens during the search."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers

from afterword.errors import InputError
from afterword.fusion.spelling import label_texts
from afterword.models.pretrained import Pretrained, labels_of, load
from afterword.search.protocols import Indices, LogProbs

_LEAST_SHARED = 0.4  # of each vocabulary. With less, the LM would see its words split as it never has
_RECENT_CALLS = 8  # a transducer asks about a prefix on several frames
_CACHE_BYTES = {"cpu": 512 << 20, "cuda": 4 << 30}
_CHUNK_TOKENS = 120  # in half a minute of English


class CausalModel(Pretrained):
    """A causal LM with its tokenizer. Subclasses load the network once their own checks have passed."""

    def __init__(self, name: str, device: str = "auto", dtype: torch.dtype | None = None) -> None:
        super().__init__(name, device, dtype)
        self._config = self._load(transformers.AutoConfig)
        if not is_causal(self._config):
            raise InputError("is not a causal language model such as GPT-2", name)
        self.tokenizer = self._load(transformers.AutoTokenizer)
        if self.tokenizer.eos_token_id is None:
            raise InputError("has no token for the end of a text", name)
        self.eos: int = self.tokenizer.eos_token_id
        self.bos: int = self.eos if self.tokenizer.bos_token_id is None else self.tokenizer.bos_token_id

    def _load_causal(self) -> Any:
        if self._config.model_type != "gpt2" or self.dtype == torch.float32:
            return self._load_network(transformers.AutoModelForCausalLM)
        # GPT-2's logits lie near -100, where bfloat16 has steps of 0.5. Centring changes no probability.
        network = self._load_network(transformers.AutoModelForCausalLM, torch.float32)
        head = network.get_output_embeddings()
        head.weight = torch.nn.Parameter(head.weight - head.weight.mean(0), requires_grad=False)
        return network.to(self.dtype)


def names_causal_lm(name: str) -> bool:
    try:
        return is_causal(load(transformers.AutoConfig, name))
    except InputError:
        return False


def is_causal(config: Any) -> bool:
    """Transformers also lists Whisper's decoder, and encoders that were trained to see both ways."""
    both_ways = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(
        config, "is_decoder", False
    )
    listed = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    return listed and not (config.is_encoder_decoder or both_ways)


class CausalLM(CausalModel):
    """Meets `NeuralLM`. A label that the LM lacks is given to it in the LM's own pieces."""

    def __init__(
        self,
        name: str,
        labels: Sequence[str],
        end: int,
        device: str = "auto",
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(name, device, dtype)
        tokenizer = self.tokenizer
        own = {
            text: i for i, text in enumerate(label_texts(labels_of(tokenizer, len(tokenizer)), -1)) if text
        }
        texts = label_texts(labels, end)
        shared = len(own.keys() & set(texts))
        if shared < _LEAST_SHARED * max(len(own), len(set(texts))):
            raise InputError(
                f"splits words unlike the recognizer: they share {shared:,} tokens, of {len(own):,} and "
                f"{len(texts):,}. Use a language model with the recognizer's tokenizer, or an n-gram model",
                name,
            )
        self.pieces = [[own[text]] if text in own else [] for text in texts]
        others = [i for i, text in enumerate(texts) if text and text not in own]
        whole = [texts[i].encode(errors="surrogateescape").decode(errors="replace") for i in others]
        for i, pieces in zip(
            others, tokenizer(whole, add_special_tokens=False).input_ids if whole else (), strict=True
        ):
            self.pieces[i] = pieces
        self.line_end = own.get("\n")
        self.pieces[end] = [self.eos]
        self.first_pieces = np.array([pieces[0] if pieces else -1 for pieces in self.pieces])
        self.network = self._load_causal()
        try:
            probe = self.begin(1)
            probe.score(np.zeros(1, np.int64), np.array([[end]]))
            self._token_bytes = probe.memory[0].nbytes
        except (AttributeError, RuntimeError, TypeError, ValueError):
            raise InputError("keeps no plain cache of keys and values, which fusion needs", name) from None

    def batch_size(self, beam: int) -> int:
        budget = _CACHE_BYTES.get(self.device.type, _CACHE_BYTES["cpu"])
        return max(1, budget // (2 * _CHUNK_TOKENS * beam * self._token_bytes))  # the store grows by doubling

    def begin(self, utterances: int) -> "_Prefixes":
        return _Prefixes(self, utterances)


class _Prefixes:
    """The LM's tokens as a tree of nodes. Each node's keys and values are stored once, for all below it."""

    def __init__(self, lm: CausalLM, utterances: int) -> None:
        self._lm = lm
        self._tokens, self._ancestors = [lm.bos], [np.zeros(0, np.int64)]  # by node
        self._nodes = [0] * utterances  # by prefix
        self._owed = [0.0] * utterances  # by prefix: the score of its last label's later pieces
        self.memory = torch.empty(0)  # [nodes, layers, keys and values, heads, width]
        self._recent: collections.deque[dict[int, torch.Tensor]] = collections.deque(maxlen=_RECENT_CALLS)

    def extend(self, parents: Indices, tokens: Indices) -> None:
        nodes, owed = [self._nodes[parent] for parent in parents], np.zeros(len(parents))
        spellings = [self._lm.pieces[token] for token in tokens]
        for place in range(max(map(len, spellings))):
            rows = [row for row, pieces in enumerate(spellings) if place < len(pieces)]
            pieces = np.array([spellings[row][place] for row in rows])
            if place:
                owed[rows] += self._score([nodes[row] for row in rows], pieces[:, None])[:, 0]
            for row, piece in zip(rows, pieces.tolist(), strict=True):
                self._ancestors.append(np.append(self._ancestors[nodes[row]], nodes[row]))
                self._tokens.append(piece)
                nodes[row] = len(self._tokens) - 1
        self._nodes += nodes
        self._owed += owed.tolist()

    def score(self, prefixes: Indices, tokens: Indices) -> LogProbs:
        pieces = self._lm.first_pieces[tokens]
        scores = self._score([self._nodes[prefix] for prefix in prefixes], pieces.clip(0))
        owed = np.array([self._owed[prefix] for prefix in prefixes], np.float32)
        result: LogProbs = np.where(pieces < 0, np.float32(0), scores) + owed[:, None]
        return result

    def _score(self, nodes: list[int], pieces: Indices) -> LogProbs:
        known = collections.ChainMap(*self._recent)
        if missing := [node for node in dict.fromkeys(nodes) if node not in known]:
            known = known.new_child(dict(zip(missing, self._run(missing), strict=True)))
            self._recent.append(dict(known.maps[0]))
        rows = zip(nodes, self._lm.tensor(pieces), strict=True)
        return torch.stack([known[node][wanted] for node, wanted in rows]).cpu().numpy()

    def _run(self, nodes: list[int]) -> torch.Tensor:
        """Return the log-probabilities after each node, and store its keys and values."""
        lm, depths = self._lm, np.array([len(self._ancestors[node]) for node in nodes])
        seen = np.arange(depths.max() + 1) >= depths.max() - depths[:, None]  # padded on the left
        cache = transformers.DynamicCache()
        if depths.any():
            above = np.zeros((len(nodes), depths.max()), np.int64)
            above[seen[:, :-1]] = np.concatenate([self._ancestors[node] for node in nodes])
            for layer, (keys, values) in enumerate(self.memory[lm.tensor(above)].permute(2, 3, 0, 4, 1, 5)):
                cache.update(keys, values, layer)
        output = lm.network(
            input_ids=lm.tensor(np.array([[self._tokens[node]] for node in nodes])),
            attention_mask=lm.tensor(seen),
            position_ids=lm.tensor(depths[:, None].clip(max=lm.network.config.max_position_embeddings - 1)),
            cache=cache,
            use_cache=True,
        )
        new = torch.stack(
            [torch.stack([each.keys[:, :, -1], each.values[:, :, -1]], 1) for each in cache.layers], 1
        )
        if len(self.memory) < len(self._tokens):
            larger = new.new_zeros(2 * len(self._tokens), *new.shape[1:])
            if len(self.memory):
                larger[: len(self.memory)] = self.memory
            self.memory = larger
        self.memory[lm.tensor(np.array(nodes))] = new
        logps: torch.Tensor = output.logits[:, -1].log_softmax(1, torch.float32)
        if lm.line_end is not None:  # a sentence seldom ends a whole document
            logps[:, lm.eos] = logps[:, lm.eos].logaddexp(logps[:, lm.line_end])
        return logps

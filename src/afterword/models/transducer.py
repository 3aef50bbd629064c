"""Parakeet's transducers, RNN-T and TDT."""

from collections.abc import Sequence

import numpy as np
import regex
import torch
import transformers

from afterword.audio import Samples
from afterword.models.encodings import EncoderModel, proposals_of
from afterword.models.languages import LATIN_SCRIPT
from afterword.models.pretrained import labels_of, load, long_enough
from afterword.models.speedups import linear, pack_linears, share_positions
from afterword.records import Chunk
from afterword.search.protocols import Indices, LogProbs, Proposals, Transduction

_NOT_LATIN = regex.compile(r"\p{Cyrillic}|(?![αβγμ])\p{Greek}")


class TransducerModel(EncoderModel):
    def __init__(self, name: str, device: str = "auto", dtype: torch.dtype | None = None) -> None:
        super().__init__(name, device, dtype)
        config = load(transformers.AutoConfig, name)
        durations = tuple(getattr(config, "durations", None) or ())
        kind = transformers.AutoModelForTDT if durations else transformers.AutoModelForRNNT
        self.network = share_positions(self._load_network(kind))
        self.network.encoder.subsampling.to(memory_format=torch.channels_last)  # a tenth faster overall
        self.lay_out_cells()
        self._features = self._load(transformers.AutoFeatureExtractor)
        self.tokenizer = self._load(transformers.AutoTokenizer)
        self.labels = labels_of(self.tokenizer, config.vocab_size)
        self.end, self.rate = int(config.blank_token_id), int(self._features.sampling_rate)
        self.frame_seconds = self._features.hop_length * config.encoder_config.subsampling_factor / self.rate
        # It cannot be told the language, and may take accented English for Russian. So Cyrillic can go.
        not_latin = [i for i, label in enumerate(self.labels) if _NOT_LATIN.search(label)]
        self.suppressed = torch.zeros(2, len(self.labels), device=self.device)  # any language; a Latin one
        self.suppressed[1, not_latin] = -torch.inf
        self.has_other_scripts = bool(not_latin)
        self.transduction = Transduction(durations, int(config.max_symbols_per_step))

    def pack(self) -> None:
        pack_linears(self.network)

    def lay_out_cells(self) -> None:
        """Copy the predictor cell by cell: torch's whole LSTM lays out its weights anew on every call."""
        self.cells = [
            linear(torch.cat([from_input, from_hidden], 1), bias + other_bias)
            for from_input, from_hidden, bias, other_bias in self.network.decoder.lstm.all_weights
        ]

    def encode(self, clips: Sequence[Samples]) -> list[torch.Tensor]:
        inputs = self.features_of(
            self._features, long_enough(clips, self.rate), sampling_rate=self.rate, return_tensors="pt"
        )
        output = self.network.get_audio_features(**inputs.to(device=self.device, dtype=self.dtype))
        lengths = output.attention_mask.sum(-1).tolist()
        return [states[:length] for states, length in zip(output.pooler_output.cpu(), lengths, strict=True)]

    def batch_size(self, beam: int) -> int:
        return 8 * super().batch_size(beam)

    def begin(self, chunks: Sequence[Chunk], prompt: str) -> "_Joint":
        return _Joint(self, chunks)


class _Joint:
    """The prediction and joint networks. Each prefix's predictor state is computed once and kept."""

    def __init__(self, model: TransducerModel, chunks: Sequence[Chunk]) -> None:
        encoded = [model.states_of(chunk.frames) for chunk in chunks]
        self._is_latin = np.array([chunk.language in LATIN_SCRIPT for chunk in chunks])
        self._model, self._predictor, self._joint = model, model.network.decoder, model.network.joint
        self._frames = torch.cat(encoded)
        self._first_frames = np.cumsum([0, *map(len, encoded)])
        # [prefixes, 1 + 2 * layers, width]: the output, then each layer's hidden and cell state
        nothing = self._frames.new_zeros(1, 1 + 2 * self._predictor.lstm.num_layers, self._frames.shape[1])
        self._states = self._predict(nothing, model.tensor(np.array([model.end]))).repeat(len(encoded), 1, 1)
        self._used = len(encoded)

    def extend(self, parents: Indices, tokens: Indices) -> None:
        before, following = self._model.tensor(np.stack([parents, tokens]))
        new = self._predict(self._states.index_select(0, before), following)
        if self._used + len(new) > len(self._states):
            larger = new.new_empty(4 * (self._used + len(new)), *new.shape[1:])
            larger[: self._used] = self._states[: self._used]
            self._states = larger
        self._states[self._used : self._used + len(new)] = new
        self._used += len(new)

    def propose(self, prefixes: Indices, utterances: Indices, frames: Indices, count: int) -> Proposals:
        states, heard, script = self._model.tensor(
            np.stack([prefixes, self._first_frames[utterances] + frames, self._is_latin[utterances]])
        )
        logits = self._joint(self._states[states, 0], self._frames[heard]).float()
        width = len(self._model.labels)
        logps, blank = logits[:, :width].log_softmax(1), self._model.end
        if self._model.has_other_scripts and self._is_latin.any():
            # Their probability goes to the other labels. If the blank got it, the speech would be lost.
            pause = logps[:, blank].clone()
            logps[:, blank] = -torch.inf
            logps = (logps + self._model.suppressed[script]).log_softmax(1) + logps.logsumexp(1, keepdim=True)
            logps[:, blank] = pause
        return proposals_of(logps, count, logits[:, width:].log_softmax(1))

    def internal_lm(self) -> "_InternalLM":
        return _InternalLM(self)

    def attention(self, utterance: int, prefixes: Indices, frames: int) -> None:
        return None

    def prior(self, prefixes: Indices, tokens: Indices) -> LogProbs:
        """Score labels by the joint network without the encoder. The blank is no label, and scores 0."""
        model = self._model
        predicted = self._states[model.tensor(prefixes), 0]
        logits = self._joint(predicted, torch.zeros_like(predicted)).float()[:, : len(model.labels)]
        logits[:, model.end] = -torch.inf
        scores = logits.log_softmax(1).gather(1, model.tensor(tokens)).cpu().numpy()
        return np.where(tokens == model.end, np.float32(0), scores)

    def _predict(self, states: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        hidden, parts = self._predictor.embedding(tokens), []
        for layer, gates_of in enumerate(self._model.cells):
            gates = gates_of(torch.cat([hidden, states[:, 1 + 2 * layer]], 1)).float()
            admit, keep, new, show = gates.chunk(4, 1)
            cell = keep.sigmoid() * states[:, 2 + 2 * layer] + admit.sigmoid() * new.tanh()
            hidden = (show.sigmoid() * cell.tanh()).to(states.dtype)
            parts += [hidden, cell.to(states.dtype)]
        return torch.stack([self._predictor.decoder_projector(hidden), *parts], 1)


class _InternalLM:
    def __init__(self, joint: _Joint) -> None:
        self.score = joint.prior

    def extend(self, parents: Indices, tokens: Indices) -> None:
        """The predictor's states serve both."""

"""Any transformers CTC model, as labels and a function from samples to log-probabilities."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from afterword.audio import Samples
from afterword.models.pretrained import Pretrained, labels_of, long_enough, plain_tokens
from afterword.models.speedups import pack_linears, share_positions

Emissions: TypeAlias = NDArray[np.float32]  # [frames, labels]

_PROBE_SAMPLES = 5120  # a multiple of every usual hop
_PACKABLE = ("wav2vec2", "hubert", "parakeet_ctc")  # WavLM, for one, reads its layers' weights itself


class CTCModel(Pretrained):
    def __init__(self, name: str, device: str = "auto", dtype: torch.dtype | None = None) -> None:
        super().__init__(name, device, dtype)
        self.network = share_positions(self._load_network(transformers.AutoModelForCTC))
        self._features = self._load(transformers.AutoFeatureExtractor)
        self.tokenizer = tokenizer = self._load(transformers.AutoTokenizer)
        self.rate = int(self._features.sampling_rate)
        # Without a mask, padding changes the output, and without a length we cannot cut it off again.
        self._frames_for = getattr(self.network, "_get_feat_extract_output_lengths", None) or getattr(
            self.network, "_get_subsampling_output_length", None
        )
        masked = getattr(self._features, "return_attention_mask", False)
        grouped = getattr(self.network.config, "feat_extract_norm", None) == "group"
        self.can_pad = bool(masked and self._frames_for and not grouped)

        noise = np.random.default_rng(0).normal(size=3 * _PROBE_SAMPLES).astype(np.float32)
        short, long = (self.log_probs([noise[:size]])[0] for size in (_PROBE_SAMPLES, len(noise)))
        self.hop = round(2 * _PROBE_SAMPLES / (len(long) - len(short)))  # samples per frame
        self.labels = labels_of(tokenizer, long.shape[1])
        blank = self.network.config.pad_token_id  # what the CTC loss used
        self.blank = int(tokenizer.pad_token_id if blank is None else blank)

    def pack(self) -> None:
        if self.network.config.model_type in _PACKABLE:
            pack_linears(self.network)

    def tokens_of(self, text: str) -> list[int]:
        return list(plain_tokens(self.tokenizer, text))

    def log_probs(self, clips: Sequence[Samples]) -> list[Emissions]:
        """Run one batch. Unless `can_pad`, its clips must be of one length."""
        with torch.no_grad():
            return [scores.cpu().numpy().copy() for scores in self.encode(clips)]

    def encode(self, clips: Sequence[Samples]) -> list[torch.Tensor]:
        """The same as tensors, which can be trained through."""
        clips = long_enough(clips, self.rate)
        inputs = self.features_of(
            self._features, clips, sampling_rate=self.rate, padding=True, return_tensors="pt"
        )
        frames = [None] * len(clips)
        if self.can_pad and self._frames_for:
            frames = self._frames_for(inputs["attention_mask"].sum(-1)).tolist()
        logits = self.network(**inputs.to(device=self.device, dtype=self.dtype)).logits
        return [scores[:count] for scores, count in zip(logits.float().log_softmax(-1), frames, strict=True)]

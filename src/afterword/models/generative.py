"""Attention models that run through transformers' own decoder and cache, one utterance at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import transformers

from afterword.audio import Samples
from afterword.models.encodings import EncoderModel
from afterword.models.pretrained import labels_of, long_enough, plain_tokens
from afterword.models.stepping import AttentionStepper
from afterword.records import Chunk
from afterword.search.protocols import Indices

_MOST_TOKENS = 448  # for half a minute, as in Whisper


class _GenerativeModel(EncoderModel):
    frame_seconds = 0.02  # nothing says where a token was heard, so this only rounds its share of the time
    can_pad = False
    _kind: Any

    def __init__(self, name: str, device: str = "auto", dtype: torch.dtype | None = None) -> None:
        super().__init__(name, device, dtype)
        self.network = self._load_network(self._kind)
        self._processor = self._load(transformers.AutoProcessor)
        self.rate = int(self._processor.feature_extractor.sampling_rate)
        self.labels = labels_of(self._processor.tokenizer, self.network.get_output_embeddings().out_features)
        self.end, *self._other_ends = np.atleast_1d(self.network.generation_config.eos_token_id).tolist()

    def batch_size(self, beam: int) -> int:
        return 1

    def most_tokens(self, prompt: str) -> int:
        super().most_tokens(prompt)
        return min(_MOST_TOKENS, int(self.network.config.get_text_config().max_position_embeddings) - 1)

    def tokens_of(self, text: str) -> list[int]:
        return list(plain_tokens(self._processor.tokenizer, text))

    def run(self, **inputs: Any) -> tuple[torch.Tensor, Any]:
        """Return the next token's logits, with every way to end counted as one, and the cache."""
        output = self.network(**inputs, use_cache=True)
        logits = output.logits[:, -1].float()
        logits[:, self.end] = logits[:, [self.end, *self._other_ends]].logsumexp(1)
        logits[:, self._other_ends] = -torch.inf
        return logits, output.cache


class EncoderDecoder(_GenerativeModel):
    """The audio reaches the decoder through cross-attention, as in Moonshine."""

    _kind = transformers.AutoModelForSpeechSeq2Seq

    def encode(self, clips: Sequence[Samples]) -> list[torch.Tensor]:
        features = self._processor.feature_extractor
        inputs = features(long_enough(clips, self.rate), sampling_rate=self.rate, return_tensors="pt")
        return list(
            self.network.get_encoder()(inputs[self.network.main_input_name].to(self.device, self.dtype))[0]
        )

    def begin(self, chunks: Sequence[Chunk], prompt: str) -> AttentionStepper:
        (chunk,) = chunks
        return self._stepper(self.states_of(chunk.frames))

    def _stepper(self, states: torch.Tensor) -> AttentionStepper:
        def step(cache: Any, rows: torch.Tensor, tokens: torch.Tensor) -> tuple[torch.Tensor, Any]:
            if cache is not None:
                cache.self_attention_cache.reorder_cache(rows)
                for layer in cache.cross_attention_cache.layers:
                    layer.keys, layer.values = (
                        x[:1].expand(len(rows), -1, -1, -1) for x in (layer.keys, layer.values)
                    )
            heard = transformers.modeling_outputs.BaseModelOutput(states.expand(len(rows), -1, -1))
            heard.attention_mask = None
            return self.run(encoder_outputs=heard, decoder_input_ids=tokens[:, None], cache=cache)

        start = self.tensor(np.array([self.network.generation_config.decoder_start_token_id]))
        return _Stepper(
            self, step(None, start, start), step, lambda: self._stepper(torch.zeros_like(states[:1]))
        )


class SpeechLLM(_GenerativeModel):
    """The audio is part of a language model's prompt, as in GLM-ASR."""

    _kind = transformers.AutoModelForSeq2SeqLM

    def __init__(self, name: str, device: str = "auto", dtype: torch.dtype | None = None) -> None:
        super().__init__(name, device, dtype)
        request = self._request(np.zeros(self.rate, np.float32))["input_ids"][0]
        audio = torch.nonzero(request == self.network.config.audio_token_id)
        embedded = self.network.get_input_embeddings()(request)
        self._before, self._after = embedded[: audio[0]], embedded[audio[-1] + 1 :]

    def encode(self, clips: Sequence[Samples]) -> list[torch.Tensor]:
        requests = map(self._request, long_enough(clips, self.rate))
        encode = self.network.get_audio_features
        return [
            encode(each["input_features"], each["input_features_mask"]).pooler_output for each in requests
        ]

    def begin(self, chunks: Sequence[Chunk], prompt: str) -> AttentionStepper:
        (chunk,) = chunks
        return self._stepper(self.states_of(chunk.frames))

    def _request(self, clip: Samples) -> Any:
        return self._processor.apply_transcription_request(clip).to(device=self.device, dtype=self.dtype)

    def _stepper(self, audio: torch.Tensor) -> AttentionStepper:
        def step(cache: Any, rows: torch.Tensor, tokens: torch.Tensor) -> tuple[torch.Tensor, Any]:
            cache.reorder_cache(rows)
            return self.run(input_ids=tokens[:, None], cache=cache)

        first = self.run(inputs_embeds=torch.cat([self._before, audio, self._after])[None], logits_to_keep=1)
        return _Stepper(self, first, step, lambda: self._stepper(audio[:0]))


class _Stepper(AttentionStepper):
    def __init__(
        self,
        model: EncoderModel,
        first: tuple[torch.Tensor, Any],
        step: Callable[[Any, torch.Tensor, torch.Tensor], tuple[torch.Tensor, Any]],
        deaf: Callable[[], AttentionStepper],
    ) -> None:
        logits, self._cache = first
        self._advance, self._deaf = step, deaf
        super().__init__(model, logits)

    def _step(self, rows: Indices, tokens: Indices) -> torch.Tensor:
        logits, self._cache = self._advance(self._cache, self._tensor(rows), self._tensor(tokens))
        return logits

    def internal_lm(self) -> AttentionStepper:
        return self._deaf()

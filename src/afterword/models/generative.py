"""Attention models that run through transformers' own decoder and cache, one utterance at a time."""

import abc
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import transformers

from afterword.audio import Samples
from afterword.models.encodings import EncoderModel
from afterword.models.pretrained import labels_of, long_enough
from afterword.models.stepping import AttentionStepper
from afterword.records import Chunk
from afterword.search.protocols import Indices

_MOST_TOKENS = 448  # for half a minute, as in Whisper


class GenerativeModel(EncoderModel):
    frame_seconds = 0.02  # nothing says where a token was heard, so this only rounds its share of the time
    can_pad = False
    _kind: Any

    def __init__(self, name: str, device: str = "auto", dtype: torch.dtype | None = None) -> None:
        super().__init__(name, device, dtype)
        self.network = self._load_network(self._kind)
        self._processor = self._load(transformers.AutoProcessor)
        self.rate = int(self._processor.feature_extractor.sampling_rate)
        self.tokenizer = self._processor.tokenizer
        self.labels = labels_of(self.tokenizer, self.network.get_output_embeddings().out_features)
        self.end, *self._other_ends = np.atleast_1d(self.network.generation_config.eos_token_id).tolist()

    def batch_size(self, beam: int) -> int:
        return 1

    def most_tokens(self, prompt: str) -> int:
        super().most_tokens(prompt)
        return min(_MOST_TOKENS, int(self.network.config.get_text_config().max_position_embeddings) - 1)

    @abc.abstractmethod
    def logits_along(self, states: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        """Read [texts, length] tokens for one clip. Return [texts, length + 1, labels]."""

    def run(self, **inputs: Any) -> tuple[torch.Tensor, Any]:
        """Return the next token's logits, and the cache."""
        output = self.network(**inputs, use_cache=True)
        return self._ending_once(output.logits[:, -1]), output.cache

    def _ending_once(self, logits: torch.Tensor) -> torch.Tensor:
        """Count every way to end as one."""
        logits = logits.float()
        logits[..., self.end] = logits[..., [self.end, *self._other_ends]].logsumexp(-1)
        logits[..., self._other_ends] = -torch.inf
        return logits


class EncoderDecoder(GenerativeModel):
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

    def logits_along(self, states: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        start = tokens.new_full((len(tokens), 1), self.network.generation_config.decoder_start_token_id)
        inputs = {"encoder_outputs": _heard(states, len(tokens)), "use_cache": False}
        return self._ending_once(
            self.network(decoder_input_ids=torch.cat([start, tokens], 1), **inputs).logits
        )

    def _stepper(self, states: torch.Tensor) -> AttentionStepper:
        def step(cache: Any, rows: torch.Tensor, tokens: torch.Tensor) -> tuple[torch.Tensor, Any]:
            if cache is not None:
                cache.self_attention_cache.reorder_cache(rows)
                for layer in cache.cross_attention_cache.layers:
                    layer.keys, layer.values = (
                        x[:1].expand(len(rows), -1, -1, -1) for x in (layer.keys, layer.values)
                    )
            heard = _heard(states, len(rows))
            return self.run(encoder_outputs=heard, decoder_input_ids=tokens[:, None], cache=cache)

        start = self.tensor(np.array([self.network.generation_config.decoder_start_token_id]))
        return _Stepper(
            self, step(None, start, start), step, lambda: self._stepper(torch.zeros_like(states[:1]))
        )


def _heard(states: torch.Tensor, rows: int) -> Any:
    heard = transformers.modeling_outputs.BaseModelOutput(states.expand(rows, -1, -1))
    heard.attention_mask = None
    return heard


class SpeechLLM(GenerativeModel):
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

    def logits_along(self, states: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        prompt = torch.cat([self._before, states, self._after]).expand(len(tokens), -1, -1)
        whole = torch.cat([prompt, self.network.get_input_embeddings()(tokens)], 1)
        output = self.network(inputs_embeds=whole, logits_to_keep=tokens.shape[1] + 1, use_cache=False)
        return self._ending_once(output.logits)

    def _request(self, clip: Samples) -> Any:
        return self.features_of(self._processor.apply_transcription_request, clip).to(
            device=self.device, dtype=self.dtype
        )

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

"""Whisper: its encoder, its languages, and the tokens that start a transcript."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from afterword.audio import Samples
from afterword.audio.pauses import LONGEST_SECONDS
from afterword.errors import InputError
from afterword.grouping import rows_by
from afterword.models.encodings import EncoderModel
from afterword.models.pretrained import labels_of, plain_tokens
from afterword.models.speedups import linear, pack_linears
from afterword.models.whisper_decoder import WhisperDecoder, WhisperStepper, attend
from afterword.records import Chunk
from afterword.text.steps import word_set
from afterword.threads import slices

_CACHE_BYTES = {"cpu": 300 << 20, "cuda": 8 << 30}  # for one batch's cross-attention keys and values
# These scripts take one to three tokens a letter, so half a minute would overflow the decoder.
_SPELLED_IN_BYTES = word_set("am as bn bo gu hi hy ka km kn lo ml mr my ne pa sa si ta te th yi")
_SHORTER_SECONDS = 10
_LEAST_PADDED_SECONDS = 8
_LANGUAGE_INERTIA = 3.0  # nats; an accent or a short stretch must not change a recording's language


class WhisperModel(EncoderModel):
    def __init__(self, name: str, device: str = "auto", dtype: torch.dtype | None = None) -> None:
        super().__init__(name, device, dtype)
        self.network = self._load_network(transformers.AutoModelForSpeechSeq2Seq)
        self._features = self._load(transformers.AutoFeatureExtractor)
        self.tokenizer = self._load(transformers.AutoTokenizer)
        self._special = self.tokenizer.get_added_vocab()
        if "<|startoftranscript|>" not in self._special:
            raise InputError("lacks Whisper's tokenizer. Save the processor beside the model", name)
        self.end = self._special["<|endoftext|>"]
        self.labels = labels_of(self.tokenizer, self.end + 1)  # control tokens follow, and are never written
        self._head = linear(self.network.proj_out.weight[: len(self.labels)])
        self.rate = int(self._features.sampling_rate)
        self.frame_seconds = 2 * self._features.hop_length / self.rate
        config, generation = self.network.config, self.network.generation_config
        self._multilingual = getattr(generation, "is_multilingual", config.vocab_size != 51864)
        tags = range(self._special["<|startoftranscript|>"] + 1, self._special["<|translate|>"])
        codes = [tag.strip("<|>") for tag in self.tokenizer.convert_ids_to_tokens(list(tags))]
        self.languages = tuple(codes) if self._multilingual else ("en",)
        self._suppressed = self._mask(generation.suppress_tokens)
        self._suppressed_first = self._mask(generation.begin_suppress_tokens)
        upper_half = [
            (layer, head)
            for layer in range(config.decoder_layers // 2, config.decoder_layers)
            for head in range(config.decoder_attention_heads)
        ]
        self._timing_heads = getattr(generation, "alignment_heads", None) or upper_half

    def pack(self) -> None:
        pack_linears(self.network.model)

    def encode(self, clips: Sequence[Samples]) -> list[torch.Tensor]:
        # Every clip is padded to half a minute, and a CPU's cache holds the work of one.
        size = 16 if self.device.type == "cuda" else 1
        return [
            states for i in range(0, len(clips), size) for states in self._encode_batch(clips[i : i + size])
        ]

    def _encode_batch(self, clips: Sequence[Samples], seconds: int = LONGEST_SECONDS) -> torch.Tensor:
        encoder, gelu = self.network.model.encoder, torch.nn.functional.gelu
        mel = self.features_of(
            self._features,
            clips,
            sampling_rate=self.rate,
            return_tensors="pt",
            device=str(self.device),
            max_length=seconds * self.rate,
        )
        x = gelu(encoder.conv2(gelu(encoder.conv1(mel["input_features"].to(self.device, self.dtype)))))
        x = x.transpose(1, 2).contiguous() + encoder.embed_positions.weight[: x.shape[2]]
        for layer in encoder.layers:
            heads, y = layer.self_attn, layer.self_attn_layer_norm(x)
            projected = heads.q_proj(y).mul_(heads.scaling), heads.k_proj(y), heads.v_proj(y)
            query, keys, values = (
                each.unflatten(2, (heads.num_heads, -1)).transpose(1, 2) for each in projected
            )
            x = x + heads.out_proj(attend(query, keys, values).transpose(1, 2).flatten(2))
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        states: torch.Tensor = encoder.layer_norm(x).cpu()
        return states

    def batch_size(self, beam: int) -> int:
        config = self.network.config
        each = 2 * config.decoder_layers * config.max_source_positions * config.d_model * self.dtype.itemsize
        fit = _CACHE_BYTES.get(self.device.type, _CACHE_BYTES["cpu"]) // each
        return int(max(1, min(fit, 2 * super().batch_size(beam))))

    def most_tokens(self, prompt: str) -> int:
        return int(self.network.config.max_target_positions) - len(self.opening("en", prompt))

    def tokens_of(self, text: str) -> list[int]:
        return plain_tokens(self.tokenizer, " " + text.strip()) if text.strip() else []

    def longest_seconds(self, language: str | None, prompt: str) -> int:
        seconds = _SHORTER_SECONDS if language in _SPELLED_IN_BYTES else LONGEST_SECONDS
        # A prompt takes its tokens from the transcript's.
        return seconds // 2 if self.most_tokens(prompt) < 0.75 * self.most_tokens("") else seconds

    def detect_language(self, frames: NDArray[Any], before: str | None) -> str:
        if not self._multilingual:
            return "en"
        logits = self._language_logits([self.states_of(frames)])
        if before:
            logits[0, self.languages.index(before)] += _LANGUAGE_INERTIA
        return str(self.languages[int(logits.argmax())])

    @torch.inference_mode()
    def language_logits(self, clips: Sequence[Samples]) -> NDArray[np.float32]:
        """Return [clips, languages]. For this, Whisper needs only a little of its usual padding."""
        logits = np.zeros((len(clips), len(self.languages)), np.float32)
        lengths = (
            min(LONGEST_SECONDS, max(_LEAST_PADDED_SECONDS, len(clip) // self.rate + 2)) for clip in clips
        )
        for seconds, rows in rows_by(lengths).items():
            size = 16 if self.device.type == "cuda" else LONGEST_SECONDS // seconds
            for batch in (rows[part] for part in slices(len(rows), size)):
                encoded = self._encode_batch([clips[i] for i in batch], seconds).to(self.device)
                logits[batch] = self._language_logits(list(encoded)).float().cpu().numpy()
        return logits

    def _language_logits(self, encoded: Sequence[torch.Tensor]) -> torch.Tensor:
        start = self._special["<|startoftranscript|>"]
        hidden = WhisperDecoder(self, self.network, encoded, ()).start(np.full((len(encoded), 1), start))
        logits: torch.Tensor = (
            hidden @ self.network.proj_out.weight[start + 1 : start + 1 + len(self.languages)].T
        )
        return logits

    def begin(self, chunks: Sequence[Chunk], prompt: str) -> WhisperStepper:
        openings = np.array([self.opening(chunk.language or "en", prompt) for chunk in chunks])
        encoded = [self.states_of(chunk.frames) for chunk in chunks]
        masks = self._suppressed, self._suppressed_first
        return WhisperStepper(self, self.network, self._head, openings, *masks, encoded, self._timing_heads)

    def opening(self, language: str, prompt: str) -> list[int]:
        task = [f"<|{language}|>", "<|transcribe|>"] if self._multilingual else []
        opening = [self._special[name] for name in ("<|startoftranscript|>", *task, "<|notimestamps|>")]
        if not prompt.strip():
            return opening
        tokens = self.tokens_of(prompt)
        if len(tokens) > (most := self.network.config.max_target_positions // 2 - 1):
            cause = f"the prompt has {len(tokens):,} tokens, and Whisper takes {most}"
            raise InputError(f"{cause}. Give a list of words as phrases")
        return [self._special["<|startofprev|>"], *tokens, *opening]

    def _mask(self, tokens: Sequence[int] | None) -> torch.Tensor:
        return self.tensor(np.array([token for token in tokens or () if token <= self.end], np.int64))

"""Any transformers CTC model, as labels and a function from samples to log-probabilities."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import huggingface_hub.utils
import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from afterword.audio.reading import Samples
from afterword.errors import InputError, some

Emissions: TypeAlias = NDArray[np.float32]  # [frames, labels]

_SHORTEST_SECONDS = 0.2  # convolutions need some input; shorter clips are padded with silence
_PROBE_SAMPLES = 5120  # a multiple of every usual hop


class CTCModel:
    def __init__(self, name: str, device: str = "auto") -> None:
        self.device = _choose_device(device)
        self._dtype = torch.bfloat16 if _has_bfloat16(self.device) else torch.float32
        self._model, self._features, tokenizer = _load(name, self._dtype)
        self._model.to(self.device).eval()
        self.rate = int(self._features.sampling_rate)
        # Without a mask, padding changes the output, and without a length we cannot cut it off again.
        self._frames_for = getattr(self._model, "_get_feat_extract_output_lengths", None) or getattr(
            self._model, "_get_subsampling_output_length", None
        )
        masked = getattr(self._features, "return_attention_mask", False)
        grouped = getattr(self._model.config, "feat_extract_norm", None) == "group"
        self.can_pad = bool(masked and self._frames_for and not grouped)

        noise = np.random.default_rng(0).normal(size=3 * _PROBE_SAMPLES).astype(np.float32)
        short, long = (self.log_probs([noise[:size]])[0] for size in (_PROBE_SAMPLES, len(noise)))
        self.hop = round(2 * _PROBE_SAMPLES / (len(long) - len(short)))  # samples per frame
        self.labels = _labels(tokenizer, long.shape[1])
        blank = self._model.config.pad_token_id  # what the CTC loss used
        self.blank = int(tokenizer.pad_token_id if blank is None else blank)

    def log_probs(self, clips: Sequence[Samples]) -> list[Emissions]:
        """Run one batch. Unless `can_pad`, its clips must be of one length."""
        shortest = round(_SHORTEST_SECONDS * self.rate)
        clips = [np.pad(clip, (0, max(0, shortest - len(clip)))) for clip in clips]
        inputs = self._features(clips, sampling_rate=self.rate, padding=True, return_tensors="pt")
        frames = [None] * len(clips)
        if self.can_pad and self._frames_for:
            frames = self._frames_for(inputs["attention_mask"].sum(-1)).tolist()
        with torch.inference_mode():
            logits = self._model(**inputs.to(device=self.device, dtype=self._dtype)).logits
            scores = logits.float().log_softmax(-1).cpu().numpy()
        return [scores[i, :count].copy() for i, count in enumerate(frames)]


def _choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"there is no device {name!r} here. Use auto, cpu or cuda") from None
    return device


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in it: then it is three times as fast, at the same WER."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def _load(name: str, dtype: torch.dtype) -> tuple[Any, Any, Any]:
    if not Path(name).is_dir() and (
        name.startswith((".", "/", "~")) or name.endswith("/") or Path(name).exists()
    ):
        raise InputError("is not a folder. Give a recipe folder, a model folder or a model's hub name", name)
    safe = {"trust_remote_code": False}
    try:
        with _quiet():
            config = transformers.AutoConfig.from_pretrained(name, **safe)
            if type(config) not in transformers.MODEL_FOR_CTC_MAPPING:
                raise InputError(f"is a {config.model_type} model, not a CTC model such as wav2vec2", name)
            model, report = transformers.AutoModelForCTC.from_pretrained(
                name, dtype=dtype, weights_only=True, output_loading_info=True, **safe
            )
            # The mask embedding is used in training only.
            if missing := sorted(key for key in report["missing_keys"] if "masked_spec_embed" not in key):
                raise InputError(
                    f"lacks the weights {some(missing, 2)}. Use a model fine-tuned for CTC", name
                )
            features = transformers.AutoFeatureExtractor.from_pretrained(name, **safe)
            return model, features, transformers.AutoTokenizer.from_pretrained(name, **safe)
    except InputError:
        raise
    except Exception as error:  # the hub, safetensors and tokenizers each raise their own kinds
        cause = str(error).strip().split("\n")[0]
        raise InputError(
            f"cannot be loaded as a recipe, a model folder or a hub name: {cause}", name
        ) from None


def _labels(tokenizer: Any, width: int) -> list[str]:
    """Name each output column, so that a label's name alone tells what it writes."""
    vocabulary = {index: token for token, index in tokenizer.get_vocab().items()}
    special, space = set(tokenizer.all_special_tokens), getattr(tokenizer, "word_delimiter_token", None)
    labels = [vocabulary.get(index, "<unused>") for index in range(width)]
    return [" " if label == space else "<special>" if label in special else label for label in labels]


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Hide the load report and its bar. Downloads keep theirs."""
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    if bars:
        huggingface_hub.utils.enable_progress_bars()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()

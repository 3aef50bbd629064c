"""Loading from transformers, safely and quietly, onto a device and in the precision that suits it."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import huggingface_hub.utils
import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from afterword.audio import Samples
from afterword.errors import InputError, counted, some
from afterword.models.devices import best_dtype, choose_device
from afterword.models.hub import loading

_SHORTEST_SECONDS = 0.2


class Pretrained:
    def __init__(self, name: str, device: str, dtype: torch.dtype | None) -> None:
        self.name, self.device = name, choose_device(device)
        self.dtype = dtype or best_dtype(self.device)

    @property
    def hardware(self) -> str:
        return hardware_of(self.device, self.dtype)

    def pack(self) -> None:
        """Make the network quicker, at the price that it cannot be trained."""

    def tensor(self, array: NDArray[Any]) -> torch.Tensor:
        """Copy indices to the device."""
        return torch.from_numpy(np.ascontiguousarray(array, np.int64)).to(self.device, non_blocking=True)

    def features_of(self, extract: Any, *clips: Any, **options: Any) -> Any:
        """Spectra are computed in full precision, even while the network is trained in mixed precision."""
        with torch.autocast("cpu", enabled=False), torch.autocast(self.device.type, enabled=False):
            return extract(*clips, **options)

    def _load(self, kind: Any) -> Any:
        return load(kind, self.name)

    def _load_network(self, kind: Any, dtype: torch.dtype | None = None) -> Any:
        network, missing = load_weights(kind, self.name, dtype or self.dtype)
        if missing:
            goal = "CTC" if kind is transformers.AutoModelForCTC else "this task"
            raise InputError(
                f"lacks the weights {some(missing, 2)}. Use a model fine-tuned for {goal}", self.name
            )
        return network.to(self.device).eval().requires_grad_(False)


def hardware_of(device: torch.device, dtype: torch.dtype) -> str:
    """What a model runs on, to put beside a timing."""
    threads = f"{device.type.upper()}, {counted(torch.get_num_threads(), 'thread')}"
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else threads
    return f"{name}, {str(dtype).removeprefix('torch.')}"


def load(kind: Any, name: str, **options: Any) -> Any:
    """Call `kind.from_pretrained` without remote code, and explain a failure."""
    with loading(name), quiet():
        return kind.from_pretrained(name, trust_remote_code=False, **options)


def load_weights(kind: Any, name: str, dtype: torch.dtype | str, **options: Any) -> tuple[Any, list[str]]:
    """Return a network, and the names of the weights that its files lack."""
    network, report = load(kind, name, dtype=dtype, weights_only=True, output_loading_info=True, **options)
    # The mask embedding is used in training only.
    return network, sorted(key for key in report["missing_keys"] if "masked_spec_embed" not in key)


def labels_of(tokenizer: Any, width: int) -> list[str]:
    """Name each output column, so that a label's name alone tells what it writes."""
    vocabulary = {index: token for token, index in tokenizer.get_vocab().items()}
    special = set(tokenizer.all_special_tokens)
    special |= {token for token in tokenizer.get_added_vocab() if token.startswith("<|")}
    space = getattr(tokenizer, "word_delimiter_token", None)
    labels = [vocabulary.get(index, "<unused>") for index in range(width)]
    return [" " if label == space else "<special>" if label in special else label for label in labels]


def plain_tokens(tokenizer: Any, text: Any) -> Any:
    """Tokenize a text, or a list of them. What looks like a control token stays text."""
    return tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids


def long_enough(clips: Sequence[Samples], rate: int) -> list[Samples]:
    """Convolutions need some input, so very short clips are padded with silence."""
    return [np.pad(clip, (0, max(0, round(_SHORTEST_SECONDS * rate) - len(clip)))) for clip in clips]


@contextlib.contextmanager
def quiet() -> Iterator[None]:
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

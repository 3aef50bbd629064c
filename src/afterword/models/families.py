"""Choosing the adapter for a model."""

from typing import TypeAlias

import torch
import transformers

from afterword.errors import InputError
from afterword.models.ctc import CTCModel
from afterword.models.devices import choose_device
from afterword.models.encodings import EncoderModel
from afterword.models.generative import EncoderDecoder, SpeechLLM
from afterword.models.pretrained import load
from afterword.models.transducer import TransducerModel
from afterword.models.whisper import WhisperModel

Model: TypeAlias = CTCModel | EncoderModel

# By name, because models of one transformers class differ in the prompts and state that they need.
_ADAPTERS: dict[str, type[EncoderModel]] = {
    "parakeet_tdt": TransducerModel,
    "parakeet_rnnt": TransducerModel,
    "whisper": WhisperModel,
    "moonshine": EncoderDecoder,
    "glmasr": SpeechLLM,
}


def load_model(name: str, device: str = "auto", dtype: torch.dtype | None = None) -> Model:
    model = load_trainable(name, device, dtype)
    model.pack()
    return model


def load_trainable(name: str, device: str, dtype: torch.dtype | None = torch.float32) -> Model:
    choose_device(device)
    config = load(transformers.AutoConfig, name)
    if config.model_type in _ADAPTERS:
        return _ADAPTERS[config.model_type](name, device, dtype)
    if type(config) in transformers.MODEL_FOR_CTC_MAPPING:
        return CTCModel(name, device, dtype)
    raise InputError(
        f"is a {config.model_type} model. Use a CTC model, or one of the types {', '.join(_ADAPTERS)}", name
    )

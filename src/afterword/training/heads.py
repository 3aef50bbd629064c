"""A fresh CTC head on a self-supervised encoder, over the characters of the training texts."""

import json
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import torch
import transformers

from afterword.errors import InputError, some
from afterword.formats.files import writing_folder
from afterword.models.pretrained import load, load_weights, quiet
from afterword.text.english.aloud import read_aloud
from afterword.text.prose import without_tags
from afterword.training.weights import HEAD

_JOINERS = "\u200c\u200d"  # part of the spelling in Persian and Indic scripts
_BLANK_BIAS = 2.0  # most frames are blank, which CTC would otherwise spend its first steps on


def lacks_head(name: str) -> bool:
    config = load(transformers.AutoConfig, name)
    if not _takes_a_head(config):
        return False
    sized = {} if config.vocab_size else {"vocab_size": 1}
    return f"{HEAD}.weight" in load_weights(transformers.AutoModelForCTC, name, "auto", **sized)[1]


def alphabet_of(texts: Iterable[str], is_english: bool) -> list[str]:
    """Lower case, without punctuation. English figures are spelled out, as a frame cannot foresee them."""
    bare = (without_tags(text) for text in texts)
    spoken = (read_aloud(text) if is_english and any(map(str.isdigit, text)) else text for text in bare)
    characters = {each for text in spoken for each in unicodedata.normalize("NFC", text).lower()}
    letters = sorted(
        each for each in characters if unicodedata.category(each)[0] in "LMN" or each in _JOINERS
    )
    return [*letters, *"'" * (not characters.isdisjoint("'’"))]


def write_with_head(name: str, alphabet: list[str], folder: Path) -> None:
    config = load(transformers.AutoConfig, name)
    if not _takes_a_head(config):
        raise InputError(
            f"is a {config.model_type} model. A new head is for wav2vec 2.0, HuBERT and their kin", name
        )
    labels = ["<pad>", "<unk>", "|", *alphabet]
    settings = {"vocab_size": len(labels), "pad_token_id": 0, "ignore_mismatched_sizes": True}
    network, missing = load_weights(transformers.AutoModelForCTC, name, torch.float32, **settings)
    if missing := [key for key in missing if not key.startswith(HEAD)]:
        raise InputError(f"lacks the encoder's weights {some(missing, 2)}", name)
    head = network.get_submodule(HEAD)
    with torch.no_grad():
        head.weight.normal_(std=config.initializer_range)
        head.bias.zero_()[0] = _BLANK_BIAS
    with writing_folder(folder) as new, quiet():
        (vocabulary := new / "vocab.json").write_text(
            json.dumps({label: i for i, label in enumerate(labels)})
        )
        tokenizer = transformers.Wav2Vec2CTCTokenizer(str(vocabulary), bos_token=None, eos_token=None)
        for part in (network, load(transformers.AutoFeatureExtractor, name), tokenizer):
            part.save_pretrained(new)


def _takes_a_head(config: transformers.PreTrainedConfig) -> bool:
    """Of the CTC models, wav2vec 2.0 and its kin. Parakeet's config has no such dropout."""
    return type(config) in transformers.MODEL_FOR_CTC_MAPPING and hasattr(config, "final_dropout")

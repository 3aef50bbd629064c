"""The model folder that training writes: transformers' own files, and a record of the run."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from afterword.errors import InputError
from afterword.formats.files import PathLike, check_replaceable, writing_folder
from afterword.formats.stored import save_json, stored_json
from afterword.recipe import Recipe
from afterword.training.results import Run

FORMAT_VERSION = 1
RECORD = "finetune.json"


def check_destination(folder: Path, inputs: Iterable[Path]) -> None:
    """Refuse a destination whose replacement would lose anything but an earlier run's model."""
    own = []
    if os.path.isfile(folder / RECORD):
        with stored_json(folder / RECORD, FORMAT_VERSION, "a record of training", "finetune") as stored:
            own = [folder / name for name in (RECORD, *stored["files"])]
    check_replaceable(folder, own, inputs, "fine-tuned model")


def check_trainable(model: PathLike) -> None:
    if Recipe.is_at(Path(model)):
        cause = f"is a recipe. Train its model, {Recipe.load(Path(model)).model}, and run adapt on the result"
        raise InputError(cause, model)


def save_model(network: Any, parts_from: str, start: str, run: Run, folder: Path) -> None:
    """Write it whole or not at all, for its owner's eyes only: a model can repeat what it was trained on."""
    from afterword.models.pretrained import quiet

    check_destination(folder, ())
    with writing_folder(folder, private=True) as new, quiet():
        for part in (network, *processors_of(parts_from)):
            part.save_pretrained(new)
        files = sorted(path.name for path in new.iterdir())
        save_json({"start": start, "training": asdict(run), "files": files}, FORMAT_VERSION, new / RECORD)


def processors_of(name: str) -> list[Any]:
    """Return what stands around a network. An encoder has no tokenizer, and some have no processor."""
    import transformers

    from afterword.models.pretrained import load

    parts = []
    for kind in (transformers.AutoProcessor, transformers.AutoFeatureExtractor, transformers.AutoTokenizer):
        with contextlib.suppress(InputError):
            parts.append(load(kind, name))
    plain = [part for part in parts if not isinstance(part, transformers.Wav2Vec2ProcessorWithLM)]
    for part in plain:  # that one would bring its language model along, and need pyctcdecode
        if getattr(part, "_processor_class", None) == "Wav2Vec2ProcessorWithLM":
            part._processor_class = "Wav2Vec2Processor"
    return plain

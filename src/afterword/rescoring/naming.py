"""Telling an n-gram model's name from a neural LM's, where one option takes both."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from afterword.errors import InputError, needs_extra
from afterword.formats.files import PathLike
from afterword.lm import files
from afterword.lm.model import NgramModel, load_lm
from afterword.models import model_name

AnyLM: TypeAlias = NgramModel | PathLike


def listed(given: AnyLM | Sequence[AnyLM]) -> Sequence[AnyLM]:
    return [given] if isinstance(given, NgramModel | str | os.PathLike) else given


def sort_lms(given: AnyLM | Sequence[AnyLM]) -> tuple[NgramModel | None, str | None]:
    """Return the n-gram model, loaded, and the neural LM's name."""
    neural = [each for each in listed(given) if not isinstance(each, NgramModel) and _is_neural(each)]
    ngrams = [each for each in listed(given) if each not in neural]
    if len(ngrams) > 1 or len(neural) > 1:
        raise InputError("rescoring takes one n-gram model and one neural LM. Join n-gram models with lm mix")
    return next(map(load_lm, ngrams), None), next(map(model_name, neural), None)


def _is_neural(name: PathLike) -> bool:
    path = Path(name)
    if os.path.exists(path):
        return (path / "config.json").is_file() and not (path / files.LM_FOLDER).is_dir()
    if files.names_a_file(path):
        return False
    with needs_extra("models"):
        from afterword.models.causal_lm import names_causal_lm
    return len(path.parts) == 1 or names_causal_lm(os.fspath(name))

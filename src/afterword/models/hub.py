"""Models' names, and which weights they stand for today. Nothing here starts torch."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from afterword.downloads import hub
from afterword.errors import InputError, needs_extra
from afterword.formats.stamps import stamp

MODEL_LIBRARIES = ("torch", "transformers", "av", "silero-vad")  # whose versions can change a transcript

_MODEL_SUFFIXES = (".safetensors", ".bin", ".json", ".txt", ".model", ".jinja", ".tiktoken")


@contextlib.contextmanager
def loading(name: str) -> Iterator[None]:
    """Explain a failure to load a model."""
    if not Path(name).is_dir() and (
        name.startswith((".", "/", "~")) or name.endswith("/") or Path(name).exists()
    ):
        raise InputError("is not a folder. Give a recipe folder, a model folder or a model's hub name", name)
    with contextlib.suppress(ImportError):  # for its timeout
        hub()
    try:
        yield
    except Exception as error:  # the hub, safetensors and tokenizers each raise their own kinds
        cause = str(error).strip().split("\n")[0]
        raise InputError(
            f"cannot be loaded as a recipe, a model folder or a hub name: {cause}", name
        ) from None


def model_files(folder: Path) -> list[Path]:
    """A training run's checkpoints and logs lie in subfolders, and results may be written beside a model."""
    return [file for file in sorted(folder.iterdir()) if file.suffix in _MODEL_SUFFIXES]


def revision(name: str, cached: bool = False) -> object:
    """Return a hub model's commit, or the stamps of a folder's files. `cached` does not ask the hub."""
    if os.path.isdir(name):
        return [(file.name, stamp(file)) for file in model_files(Path(name))]
    with needs_extra("models"):
        huggingface_hub = hub()
    cached = cached or huggingface_hub.is_offline_mode()
    # The two ways of transformers, in its order: a mirror may serve files only.
    with contextlib.suppress(Exception):
        return huggingface_hub.resolve_revision(name, local_files_only=cached).resolved
    with loading(name):
        return Path(huggingface_hub.hf_hub_download(name, "config.json", local_files_only=cached)).parent.name

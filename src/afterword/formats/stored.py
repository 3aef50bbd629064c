"""Afterword's own JSON files, which carry a format version."""

import base64
import contextlib
import json
import operator
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError
from afterword.formats.files import PathLike, read_text, writing


@contextlib.contextmanager
def stored_json(path: PathLike, version: int, kind: str, command: str) -> Iterator[dict[str, Any]]:
    """Yield a file of up to this version. Whatever goes wrong in using it means that it is damaged."""
    text = read_text(Path(path))
    try:
        stored = json.loads(text)
        if (found := operator.index(stored["format_version"])) <= version:
            if found < 1:
                raise ValueError("versions start at 1")
            yield stored
            return
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"is not {kind}, or is damaged ({cause:.200}). Make one with {command}", path
        ) from None
    raise InputError(f"has format version {found}, from a later Afterword. Upgrade to read it", path)


def packed(array: NDArray[np.floating]) -> str:
    """Spell an array's values as base64 of little-endian float32."""
    return base64.b64encode(array.astype("<f4").tobytes()).decode()


def unpacked(text: str) -> NDArray[np.float32]:
    values = np.frombuffer(base64.b64decode(text, validate=True), "<f4").copy()
    if not np.isfinite(values).all():
        raise ValueError("not numbers")
    return values


def save_json(stored: dict[str, Any], version: int, path: PathLike, private: bool = False) -> None:
    with writing(Path(path), private=private) as file:
        file.write(json.dumps({"format_version": version} | stored, indent=1).encode() + b"\n")

"""What Afterword raises and warns of."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from os import PathLike
from typing import Any

from afterword.garbage import seldom_collected


class AfterwordError(Exception):
    """A problem that the user can put right. The message is complete without a traceback."""


class InputError(AfterwordError, ValueError):
    """Bad input. The message gives the file and line, where known, then the cause and the remedy."""

    def __init__(self, cause: str, file: str | PathLike[str] | None = None, line: int | None = None) -> None:
        place = "" if file is None else f"{file}: " if line is None else f"{file}, line {line}: "
        super().__init__(place + cause)


class MissingExtraError(AfterwordError, ImportError):
    """A feature needs packages beyond the base install."""


class AfterwordWarning(UserWarning):
    """Work went on, but the user should know something about the input."""


_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


def warn(message: str) -> None:
    if (held := _held.get()) is None:
        warnings.warn(message, AfterwordWarning, stacklevel=3)
    else:
        held.append(message)


def warn_if_failed(result: Any) -> None:
    """For a result that has an `error`."""
    if result.error:
        warn(result.error)


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings, to give them later or in another process."""
    held: list[str] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def some(items: Sequence[str], most: int = 5) -> str:
    """Quote the first few items, for a message."""
    shown = ", ".join(repr(item if len(item) <= 60 else item[:57] + "...") for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: int, noun: str) -> str:
    """Return "1 word" or "2 words"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the import of an extra. If it fails, give the command that installs it."""
    try:
        with seldom_collected():
            yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs the package {error.name!r}, from the {extra!r} extra. "
            f"In Afterword's source folder, run: pip install '.[{extra}]'"
        ) from None

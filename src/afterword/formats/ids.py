"""Ids: making them from audio files, and checking that they differ."""

from collections import Counter
from collections.abc import Container, Sequence
from pathlib import Path

from afterword.errors import InputError


def name_by_audio(
    ids: Sequence[str],
    audio: Sequence[Path | None],
    starts: Sequence[float | None],
    taken: Container[str] = (),
) -> list[str]:
    """Fill in blank ids with the audio file's name, and as much of its path as tells them apart."""
    named = list(ids)
    pending = [i for i, given in enumerate(ids) if audio[i] and not given]
    for depth in (*range(8), 0):  # true repeats get their short name back, and the caller reports them
        for i in pending:
            named[i] = audio_name(audio[i], starts[i], depth)
        if pending:
            uses = Counter(named)
            pending = [i for i in pending if uses[named[i]] > 1 or named[i] in taken]
    return named


def audio_name(file: Path | None, start: float | None, depth: int = 0) -> str:
    assert file is not None
    base = "/".join(file.absolute().parts[-depth:]).lstrip("/") if depth else file.stem
    return base if start is None else f"{base}_{start:.2f}"


def check_unique(ids: Sequence[str], lines: Sequence[int], path: Path) -> None:
    if len(set(ids)) < len(ids):
        first_lines: dict[str, int] = {}
        for name, line in zip(ids, lines, strict=True):
            if name in first_lines:
                raise InputError(
                    f"repeats the id {name!r} of line {first_lines[name]}. Ids must differ", path, line
                )
            first_lines[name] = line

"""Reading the ratings that a test's page saves."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from afterword.errors import InputError, counted, warn
from afterword.formats import tables
from afterword.formats.files import PathLike, as_paths, files_under, plain_suffix
from afterword.voice.listening.key import Clip, ListeningKey

_COLUMNS = {"mos": ("rater", "clip", "rating"), "ab": ("rater", "a", "b", "choice")}
_CHOICES = {"a": 1.0, "same": 0.5, "b": 0.0}


class Rating(NamedTuple):
    rater: str
    clips: tuple[Clip, ...]  # in the key's order of systems
    value: float  # from 1 to 5, or how much of the vote the first clip got


def read_ratings(key: ListeningKey, given: PathLike | Sequence[PathLike]) -> list[Rating]:
    """A rater's answer to a trial counts once, so a file that was sent twice does no harm."""
    found: dict[tuple[str, tuple[Clip, ...]], Rating] = {}
    changed = 0
    for path in as_paths(given):
        inside = (
            [each for each in files_under(path) if plain_suffix(each) in (".csv", ".tsv", ".xlsx")]
            if path.is_dir()
            else [path]
        )
        if not inside:
            raise InputError("is a folder with no .csv, .tsv or .xlsx files in it", path)
        for rating in (rating for file in inside for rating in _read(key, file)):
            changed += found.setdefault(rating[:2], rating) != rating
    if changed:
        warn(f"Raters gave {counted(changed, 'trial')} a second, different answer. The first ones count.")
    if not found:
        raise InputError("there are no ratings in these files")
    return list(found.values())


def _read(key: ListeningKey, path: Path) -> Iterator[Rating]:
    columns = _COLUMNS[key.kind]
    grid = tables.read_grid(path, columns)
    header = [] if grid.header is None else list(map(tables.column_key, grid.rows[grid.header][1]))
    if not set(columns) <= set(header):
        raise InputError(
            f"is not the ratings of this {key.kind.upper()} test, whose columns are {', '.join(columns)}",
            path,
        )
    for line, row in tables.name_columns(grid, path):
        cells = {tables.column_key(name): str(cell).strip() for name, cell in row.items()}
        rater, *names, answer = (cells[column] for column in columns)
        if rater.lower() == columns[0] and answer.lower() == columns[-1]:
            continue  # files were joined with their headers
        if unknown := [name for name in names if name.lower() not in key.clips]:
            raise InputError(
                f"names the clip {unknown[0]!r}, which the key lacks. Is it of another test?", path, line
            )
        if not rater:
            raise InputError("has no rater", path, line)
        if answer:
            yield _rating(key, rater, tuple(key.clips[name.lower()] for name in names), answer, path, line)


def _rating(
    key: ListeningKey, rater: str, clips: tuple[Clip, ...], answer: str, path: Path, line: int
) -> Rating:
    if key.kind == "mos":
        if not 1 <= (value := tables.number(answer, "rating", path, line) or 0) <= 5:
            raise InputError(f"a rating must be from 1 to 5, not {answer!r}", path, line)
        return Rating(rater, clips, value)
    if answer.lower() not in _CHOICES:
        raise InputError(f"a choice must be a, b or same, not {answer!r}", path, line)
    if clips[0].system == clips[1].system or clips[0].item != clips[1].item:
        raise InputError("has two clips that were not a trial", path, line)
    vote, swapped = (
        _CHOICES[answer.lower()],
        key.systems.index(clips[0].system) > key.systems.index(clips[1].system),
    )
    return Rating(rater, clips[::-1], 1 - vote) if swapped else Rating(rater, clips, vote)

"""What every format is read into."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from afterword.errors import InputError
from afterword.formats import tables
from afterword.records import Evidence, Span

_CONFIDENCE_KEYS = ("confidence", "probability", "score", "conf")


class Layout(enum.Enum):
    IDS = enum.auto()  # an utterance a row
    LINES = enum.auto()  # the same, known only by its position
    SEGMENTS = enum.auto()  # stretches of recordings, cut where the speech is
    PASSAGES = enum.auto()  # stretches of recordings, cut anywhere: subtitles, turns, a whole file
    WORDS = enum.auto()  # timed words of recordings


LOOSE = (Layout.WORDS, Layout.PASSAGES)  # their entries are not utterances


class Entry(NamedTuple):
    id: str
    text: str
    speaker: str | None = None
    recording: str | None = None
    start: float | None = None
    end: float | None = None
    channel: str | None = None
    words: Sequence[Span] = ()
    keywords: Sequence[str] | None = None
    entities: Mapping[str, Sequence[str]] | None = None  # phrases by type
    nbest: Sequence[str] = ()
    language: str | None = None
    columns: Mapping[str, Any] = MappingProxyType({})
    ignored: bool = False  # a stretch that is not to be scored

    @property
    def calibrated(self) -> bool | None:
        """Whether its confidences are, if its row says."""
        return {"true": True, "false": False}.get(str(self.columns.get("calibrated")).lower())


@dataclass(frozen=True)
class Transcripts:
    path: Path
    layout: Layout
    entries: list[Entry]
    nist: bool = False  # names ignore case, and a word in brackets may be optional
    named_by_file: bool = False  # the file does not say which recording it is of
    by_audio: bool = False  # recordings are the paths of audio files
    derived_ids: bool = False  # and the ids were made from them
    speech_only: bool = False  # who spoke when, without words
    files: Sequence[Path] = ()  # if `path` is a folder


def seconds(value: Any, name: str, path: Path, line: int) -> float:
    if (time := tables.number(value, name, path, line)) is None:
        raise InputError(f"has no {name}", path, line)
    return time


def stretch(start: Any, end: Any, path: Path, line: int) -> tuple[float, float]:
    first, last = seconds(start, "the start", path, line), seconds(end, "the end", path, line)
    if last < first:
        raise InputError(f"ends at {last} s, before its start at {first} s", path, line)
    return first, last


def json_words(listed: Any) -> list[Span]:
    """Read a list of words with times and confidences, under the keys that recognizers use for them."""
    spans = []
    for word in listed if isinstance(listed, list) else ():
        if isinstance(word, dict):
            numbers = ((key, value) for key, value in word.items() if type(value) in (int, float))
            given = {key: float(value) for key, value in numbers if abs(value) < tables.MAX_NUMBER}
            confidence = next(map(given.get, filter(given.__contains__, _CONFIDENCE_KEYS)), None)
            text, evidence = str(word.get("word", word.get("text", ""))), map(given.get, Evidence._fields)
            spans.append(
                Span(text, given.get("start"), given.get("end"), confidence, (), Evidence(*evidence))
            )
    return spans

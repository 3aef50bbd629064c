"""A test set: the texts to align, and the pieces that errors are counted by.

An utterance is one piece. A long recording is aligned whole, but has a piece for each segment or turn,
so that every error has a speaker.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from afterword.errors import InputError, counted, some
from afterword.formats.manifest import find_columns
from afterword.formats.scored.entries import Entry, Layout, Transcripts
from afterword.formats.scored.joining import Group
from afterword.formats.tables import column_key
from afterword.records import Utterance
from afterword.scoring.options import ScoringOptions

NO_VALUE = "(none)"


@dataclass(frozen=True)
class References:
    # One for each utterance:
    texts: Sequence[str]
    ids: Sequence[str] | None = None
    groups: Sequence[Group] | None = None
    keywords: Sequence[Sequence[str] | None] | None = None
    # One for each piece:
    speakers: Sequence[object] | None = None
    recordings: Sequence[object] | None = None
    columns: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    piece_counts: Sequence[int] | None = None  # per utterance; None if always one

    languages: frozenset[str | None] = frozenset()
    nist: bool = False
    path: Path | None = None

    def __post_init__(self) -> None:
        named = {
            "speakers": self.speakers,
            **{f"values of {name!r}": each for name, each in self.columns.items()},
        }
        for name, column in {**named, "keyword lists": self.keywords}.items():
            if self.piece_counts is None and column is not None and len(column) != len(self.texts):
                raise InputError(f"got {len(column):,} {name} for {counted(len(self.texts), 'reference')}")

    @property
    def pieces(self) -> int:
        return len(self.texts) if self.piece_counts is None else sum(self.piece_counts)

    @classmethod
    def of_utterances(
        cls, utterances: Sequence[Utterance], options: ScoringOptions, path: Path
    ) -> "References":
        entries = [
            Entry(
                each.id,
                each.text or "",
                each.speaker,
                _recording_of(each),
                each.start,
                each.end,
                keywords=each.keywords,
                language=each.language,
                columns=each.columns,
            )
            for each in utterances
        ]
        source = Transcripts(path, Layout.IDS, entries)
        return cls.of_groups([entry.id for entry in entries], list(zip(entries)), source, options)

    @classmethod
    def of_groups(
        cls, ids: Sequence[str], groups: Sequence[Group], source: Transcripts, options: ScoringOptions
    ) -> "References":
        parts = groups
        if source.layout is Layout.WORDS:  # a word is too small to be a piece
            parts = [group[:1] for group in groups]
        parts = [part or [Entry(name, "", recording=name)] for name, part in zip(ids, parts, strict=True)]
        rows = [entry for part in parts for entry in part]
        speakers = speakers_of(
            [row.id for row in rows], [row.speaker for row in rows], options.speaker_pattern
        )
        keywords = None
        if any(row.keywords for row in rows):
            keywords = [[each for row in part for each in row.keywords or ()] for part in parts]
        return cls(
            texts_of(groups),
            ids,
            groups,
            keywords=keywords,
            speakers=speakers,
            recordings=[row.recording for row in rows],
            columns={name: _column(name, rows, speakers, source.path) for name in options.by},
            piece_counts=None if len(rows) == len(ids) else list(map(len, parts)),
            languages=frozenset({row.language for row in rows}),
            nist=source.nist,
            path=source.path,
        )


def _recording_of(utterance: Utterance) -> str | None:
    """As in a file that is scored, a `recording` column says which clips belong together."""
    named = label(utterance.columns.get(find_columns(utterance.columns).get("recording", "")))
    return named if named != NO_VALUE else str(utterance.audio) if utterance.audio else None


def texts_of(groups: Sequence[Group]) -> list[str]:
    return [
        group[0].text if len(group) == 1 else " ".join([entry.text for entry in group]) for group in groups
    ]


def speakers_of(ids: Sequence[str], named: Sequence[str | None], pattern: str | None) -> list[str | None]:
    if pattern is None:
        return list(named)
    try:
        matches = list(map(re.compile(pattern).search, ids))
    except re.error as error:
        raise InputError(f"the speaker pattern {pattern!r} is not a regular expression: {error}") from None
    if unmatched := [name for name, match in zip(ids, matches, strict=True) if not match]:
        raise InputError(f"the speaker pattern {pattern!r} does not match the ids {some(unmatched)}")
    return [match[1 if match.re.groups else 0] for match in matches if match]


def label(value: Any) -> str:
    """Name a group. A spreadsheet's 3.0 and a CSV's "3" are one, and so are all kinds of blank."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return NO_VALUE if value is None or value != value else str(value).strip() or NO_VALUE


def _column(name: str, rows: Sequence[Entry], speakers: Sequence[str | None], path: Path) -> list[Any]:
    known: dict[str, list[Any]] = {"speaker": list(speakers)}
    known |= {own: [getattr(row, own) for row in rows] for own in ("id", "recording", "channel", "language")}
    known = {own: values for own, values in known.items() if any(values)}
    spellings = list(dict.fromkeys(key for row in rows for key in row.columns))
    if column_key(name) in known:
        return known[column_key(name)]
    if matching := [key for key in spellings if column_key(key) == column_key(name)]:
        return [next((row.columns[key] for key in matching if key in row.columns), None) for row in rows]
    choices = list(dict.fromkeys([*map(column_key, spellings), *known]))
    raise InputError(f"has no column {name!r} to group by. It has {some(choices, 15)}", path)

"""NIST's formats: trn, STM, CTM, RTTM and UEM."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from afterword.errors import InputError
from afterword.formats.ids import check_unique
from afterword.formats.scored.entries import Entry, Layout, Transcripts, seconds, stretch
from afterword.records import Span
from afterword.text import markup

_NUMBER = r"\d+(?:\.\d*|,\d+)?"
_TRN_LINE = re.compile(r"(.*)\(([^\s()]+)(?: +-?[\d.]+)?\)\s*")  # Sphinx puts a score after the id
# What tells each format from plain text, whatever the file is called.
SIGNATURES = {
    ".rttm": re.compile(
        r"(?:SPEAKER|SPKR-INFO|LEXEME|NON-LEX|NON-SPEECH|SEGMENT) \S+ \S+ (?:[\d.,]+|<NA>) .*"
    ),
    ".ctm": re.compile(
        rf"\S+ [A-Za-z\d]\w? (?:\d+[.,]\d+ {_NUMBER}|{_NUMBER} \d+[.,]\d+|\* \*) \S+(?: \S+)?"
    ),
    ".stm": re.compile(rf"\S+ [A-Za-z\d]\w? \S+ {_NUMBER} {_NUMBER}(?: .*)?"),
    ".trn": re.compile(r"(?:.* )?\((?=[\w.-]*\d)(?=[\w.-]{5}|\w*[-_])[\w.-]+(?: -?[\d.]+)?\)"),
}
_PLAIN_NUMBER = r"\s+([0-9]{1,9}(?:\.[0-9]{1,20})?)"
# Nearly every line is like this, and needs no checks.
_PLAIN_CTM_LINE = re.compile(rf"(\S+)\s+(\S+){_PLAIN_NUMBER * 2}\s+([^\s;<]+)(?:{_PLAIN_NUMBER})?")
_WORD_TAGS = re.compile(r"(?<=[^\s\\]);[^\s}/]*")
_ROUNDED_BELOW_ZERO = re.compile(r"^-0\.0\d*$")
_IGNORE = re.compile(r"IGNORE_?TIME_?SEGMENT_?IN_?SCORING", re.IGNORECASE)
_CTM_MARKS = {"<ALT_BEGIN>": markup.OPEN, "<ALT>": markup.OR, "<ALT_END>": markup.CLOSE}
_OTHER_RTTM_TYPES = re.compile(r"(?i)SPKR-INFO|LEXEME|NON-LEX|NON-SPEECH|SEGMENT|FILLER|EDIT|IP|SU|CB|A/P")


def content_lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if (line := line.strip()) and not line.startswith(";;"):
            yield number, line


def read_trn(text: str, path: Path) -> Transcripts:
    entries, lines = [], []
    for number, line in content_lines(text):
        if not (match := _TRN_LINE.fullmatch(line)):
            raise InputError("does not end in an id in brackets, such as (speaker-001)", path, number)
        speaker, separator, _ = match[2].lower().partition("-" if "-" in match[2] else "_")
        entries.append(
            Entry(match[2], marked(_untagged(match[1]), path, number), speaker if separator else None)
        )
        lines.append(number)
    check_unique([entry.id.lower() for entry in entries], lines, path)
    return Transcripts(path, Layout.IDS, entries, nist=True)


def read_stm(text: str, path: Path) -> Transcripts:
    entries = []
    for number, line in content_lines(text):
        fields = _fields(line, 5, "recording, channel, speaker, start and end", path, number, most=6)
        recording, channel, speaker = fields[:3]
        start, end = stretch(fields[3], fields[4], path, number)
        words, labels = "".join(fields[5:]), ""
        if match := re.match(r"<([^\s<>]*)>(?:\s+|$)", words):
            words, labels = words[match.end() :], match[1]
        name = " ".join([recording, channel, f"{start:.2f}"])
        entry = Entry(
            name,
            "",
            None if speaker.lower() == "inter_segment_gap" else speaker,
            recording,
            start,
            end,
            channel,
        )
        if _IGNORE.search(words):
            entries.append(entry._replace(ignored=True))
        else:
            entries.append(
                entry._replace(text=marked(_untagged(words), path, number), columns={"labels": labels})
            )
    return Transcripts(path, Layout.SEGMENTS, entries, nist=True)


def read_ctm(text: str, path: Path) -> Transcripts:
    entries = []
    choice: list[Span] = []  # a whole choice becomes one entry, so that it is never cut in two
    depth = opened = 0
    for number, line in content_lines(text):
        if not depth and (plain := _PLAIN_CTM_LINE.fullmatch(line)):
            entries.append(_plain_word(*plain.groups()))
            continue
        fields = _fields(line, 5, "recording, channel, start, duration and word", path, number)
        recording, channel, word = fields[0], fields[1], _untagged(fields[4])
        if mark := _CTM_MARKS.get(word.upper()):
            if mark != markup.OPEN and not depth:
                raise InputError(f"has {word} with no <ALT_BEGIN> before it", path, number)
            depth, opened = (
                depth + (mark == markup.OPEN) - (mark == markup.CLOSE),
                opened if depth else number,
            )
            choice.append(Span(mark))
        elif word != "@" or not depth:
            start = seconds(fields[2], "the start", path, number)
            end = start + seconds(_ROUNDED_BELOW_ZERO.sub("0", fields[3]), "the duration", path, number)
            choice.append(Span(word, start, end, _confidence(fields, path, number)))
        if not depth:
            if timed := [span for span in choice if span.start is not None]:
                last = max(timed, key=lambda span: (span.start or 0) + (span.end or 0))
                words = " ".join([span.text for span in choice])
                entries.append(Entry(recording, words, None, recording, last.start, last.end, channel, timed))
            choice = []
    if depth:
        raise InputError("has an <ALT_BEGIN> that is never ended", path, opened)
    return Transcripts(path, Layout.WORDS, entries, nist=True)


def _plain_word(recording: str, channel: str, at: str, length: str, word: str, stated: str | None) -> Entry:
    start, end = float(at), float(at) + float(length)
    span = Span(word, start, end, None if stated is None else float(stated))
    return Entry(recording, word, None, recording, start, end, channel, [span])


def with_confidences(text: str, confidences: Iterator[float]) -> Iterator[str]:
    """Yield a CTM's lines, with a new confidence for each word that `read_ctm` finds, and all else kept."""
    depth = 0
    for line in text.removesuffix("\n").split("\n"):
        fields = line.split()
        word = "" if not fields or fields[0].startswith(";;") else _untagged(fields[4]) or fields[4]
        mark = _CTM_MARKS.get(word.upper())
        depth += (mark == markup.OPEN) - (mark == markup.CLOSE)
        if word and not mark and (word != "@" or not depth):
            line = " ".join([*fields[:5], f"{next(confidences):.4f}", *fields[6:]])
        yield line + "\n"


def read_rttm(text: str, path: Path) -> Transcripts:
    entries = []
    for number, line in content_lines(text):
        fields = _fields(
            line, 8, "SPEAKER, recording, channel, start, duration, <NA>, <NA> and speaker", path, number
        )
        if fields[0].upper() != "SPEAKER":
            if not _OTHER_RTTM_TYPES.fullmatch(fields[0]):
                raise InputError(
                    f"has the type {fields[0]!r}, which Afterword cannot score. Use SPEAKER", path, number
                )
            continue
        if len(fields) > 10:
            raise InputError(f"has {len(fields)} fields, not 10. Names cannot hold spaces", path, number)
        start = seconds(fields[3], "the start", path, number)
        end = start + seconds(fields[4], "the duration", path, number)
        entries.append(Entry(fields[1], "", fields[7], fields[1], start, end))
    return Transcripts(path, Layout.SEGMENTS, entries, nist=True, speech_only=True)


def read_uem(text: str, path: Path) -> dict[str, list[tuple[float, float]]]:
    """Return the stretches to score, by recording."""
    stretches: dict[str, list[tuple[float, float]]] = {}
    for number, line in content_lines(text):
        fields = _fields(line, 4, "recording, channel, start and end", path, number)
        stretches.setdefault(fields[0].lower(), []).append(stretch(fields[2], fields[3], path, number))
    return stretches


def marked(text: str, path: Path | None, line: int | None) -> str:
    try:
        return markup.mark_alternatives(text)
    except ValueError as error:
        raise InputError(f"{error}. Write alternatives as {{ a / b }}", path, line) from None


def _fields(line: str, least: int, names: str, path: Path, number: int, most: int = 0) -> list[str]:
    if len(fields := line.split(None, most - 1)) < least:
        raise InputError(f"has too few fields. Each line needs {names}", path, number)
    return fields


def _untagged(text: str) -> str:
    """sclite passes on whatever follows a semicolon in a word, and does not score it."""
    return _WORD_TAGS.sub("", text).replace("\\;", ";") if ";" in text else text


def _confidence(fields: list[str], path: Path, line: int) -> float | None:
    if len(fields) < 6 or fields[5].upper() in ("NA", "<NA>"):
        return None
    try:
        value = float(fields[5].replace(",", "."))
    except ValueError:
        raise InputError(
            f"has {fields[5]!r:.60} where a confidence belongs. Give one word a line", path, line
        ) from None
    return value if math.isfinite(value) else None

"""Text with an utterance a line, where only the content tells whether each line starts with an id."""

import itertools
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import regex

from afterword.errors import InputError
from afterword.formats.tables import Row
from afterword.text.scripts import UNSPACED, UNSPACED_CHARACTER

WITH_IDS, WITHOUT_IDS = ("id", "text"), ("text",)

_ID_LIKE = re.compile(r"[\d_]")
# Amounts, and a line in a script without spaces, have digits too.
_SPEECH = regex.compile(
    rf"\W?[1-9][\d,.:]{{0,4}}(?:\W?|st|nd|rd|th|s|m[gl]|[ap]m)\W?|[^_{UNSPACED}-]*+[{UNSPACED}][^_-]*+"
)
_TERM = re.compile(r"([A-Z][A-Za-z]*)-?[1-9]\d?[a-z]?\W?")  # Q3, MP3, COVID-19; or an id
_TOO_MANY_FOR_CHANCE = 12  # lines of speech whose first words all differ, and are all recognized


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def first_words(lines: Sequence[str]) -> list[str]:
    return [line.split(None, 1)[0] for line in lines if line and not line.isspace()]


def start_with_ids(
    firsts: Sequence[str], known: Collection[str] = (), twin: Sequence[str] = ()
) -> bool | None:
    """Judge by the lines' first words. None means that they could be either.

    `known` has the ids of the other side, and `twin` its first words if it is plain text too.
    """
    if known and 2 * sum(map(known.__contains__, firsts)) > min(len(firsts), len(known)):
        return True
    id_like = sum(map(bool, map(_ID_LIKE.search, firsts)))
    if id_like == len(firsts) and not any(map(_SPEECH.fullmatch, firsts)) and not _may_be_terms(firsts):
        return True
    if (paired := _judge_pair(*sorted((firsts, twin), key=len, reverse=True))) is not False:
        return paired
    if id_like * 2 <= len(firsts) or all(UNSPACED_CHARACTER.search(first) for first in firsts):
        return False
    return False if twin and not any(map(_ID_LIKE.search, twin)) else None


def _may_be_terms(firsts: Sequence[str]) -> bool:
    terms = [_TERM.fullmatch(first) for first in firsts[:20]]
    return all(terms) and (len(terms) == 1 or len({term[1] for term in terms if term}) * 2 > len(terms) + 1)


def _judge_pair(longer: Sequence[str], shorter: Sequence[str]) -> bool | None:
    """Ids such as "alice" look like words. But they never repeat, and the two sides share them."""
    names = set(shorter)
    if len(shorter) < 2 or len(names) < len(shorter) or len(set(longer)) < len(longer) or names - set(longer):
        return False
    if len(shorter) > 2 and [name for name in longer if name in names] != list(shorter):
        return True
    places = [int(n[-18:]) if n.isdecimal() else ord(n) if len(n) == 1 else -1 for n in longer[:99]]
    if len(longer) > 2 and all(b == a + 1 for a, b in itertools.pairwise(places)):
        return True if len(longer) > 3 or longer[0].isdecimal() else None
    ordered = len(longer) > 4 and sorted(longer) == list(longer)
    patterned = len({name[:4] for name in longer}) == 1 or all(
        re.search(r"\w[-./]\w", name) for name in longer
    )
    return None if ordered or patterned or len(shorter) >= _TOO_MANY_FOR_CHANCE else False


def columns_for(with_ids: bool | None, option: str, path: Path) -> Sequence[str]:
    if with_ids is None:
        cause = f"its lines may or may not start with ids. Say which: {option} id,text or {option} text"
        raise InputError(cause, path)
    return WITH_IDS if with_ids else WITHOUT_IDS


def rows_of(lines: Sequence[str], columns: Sequence[str]) -> list[Row]:
    """Split lines at white space; the last column takes the rest. Without ids, a blank line is a row."""
    if "id" not in columns:
        return [Row(n, {"text": line}) for n, line in enumerate(lines, 1)]
    blanks = [""] * len(columns)
    split = ((n, line.split(None, len(columns) - 1)) for n, line in enumerate(lines, 1))
    return [Row(n, dict(zip(columns, cells + blanks, strict=False))) for n, cells in split if cells]

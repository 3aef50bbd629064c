"""Text with an utterance a line, where only the content tells whether each line starts with an id."""

import itertools
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from afterword.errors import InputError
from afterword.formats.tables import Row

WITH_IDS, WITHOUT_IDS = ("id", "text"), ("text",)

_ID_LIKE = re.compile(r"[\d_]")
_SHORT_NUMBER = re.compile(r"\W?[1-9][\d,.:]{0,4}\W?")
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
    if id_like == len(firsts) and not any(map(_SHORT_NUMBER.fullmatch, firsts)):
        return True
    if (paired := _judge_pair(*sorted((firsts, twin), key=len, reverse=True))) is not False:
        return paired
    return False if id_like * 2 <= len(firsts) else None


def _judge_pair(longer: Sequence[str], shorter: Sequence[str]) -> bool | None:
    """Ids such as "alice" look like words. But they never repeat, and the two sides share them."""
    names = set(shorter)
    if len(shorter) < 2 or len(names) < len(shorter) or len(set(longer)) < len(longer) or names - set(longer):
        return False
    if len(shorter) > 2 and [name for name in longer if name in names] != list(shorter):
        return True
    places = [int(name) if name.isdecimal() else ord(name) if len(name) == 1 else -1 for name in longer[:99]]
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

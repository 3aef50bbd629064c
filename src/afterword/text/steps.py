"""What normalizers are made of: named steps over many texts at once.

One pass over a corpus is several times faster than one per text, so a step sees lines. A `TextStep` gets them
as one string. A `WordStep` gets one list of words, in which END stands before and after every line.
"""

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

END = "\0"  # no real text has it, and it keeps ASCII text one byte a character

Words: TypeAlias = list[str]
Rewritten: TypeAlias = tuple[int, Sequence[str]] | None  # where the replaced words end, and the new ones


class TextStep(NamedTuple):
    name: str
    apply: Callable[[str], str]


class WordStep(NamedTuple):
    name: str
    apply: Callable[[Words], Words]


Step: TypeAlias = TextStep | WordStep


def run(steps: Iterable[Step], lines: str) -> str:
    for by_word, group in itertools.groupby(steps, lambda step: isinstance(step, WordStep)):
        value = _as_words(lines) if by_word else lines
        for step in group:
            value = step.apply(value)  # type: ignore[arg-type]
        lines = value if isinstance(value, str) else _as_lines(value)
    return lines


def _as_words(lines: str) -> Words:
    return f"\n{lines.replace(END, ' ')}\n".replace("\n", f" {END} ").split()


def _as_lines(words: Words) -> str:
    return " ".join(words[1:-1]).replace(END, "\n")


def rewrite(words: Words, triggers: Collection[str], rule: Callable[[Words, int], Rewritten]) -> Words:
    """Try `rule` at each word in `triggers`, left to right. Other words cost no Python code."""
    out: Words = []
    done = 0
    for i in itertools.compress(itertools.count(), map(triggers.__contains__, words)):
        if i >= done and (found := rule(words, i)):
            out += words[done:i]
            out += found[1]
            done = found[0]
    return out + words[done:] if done else words


class Replacements:
    """Replaces words and runs of words. The longest match wins, and its result is not looked at again."""

    def __init__(self, table: Mapping[str, str]) -> None:
        self._table = {tuple(old.split()): new.split() for old, new in table.items()}
        self._lengths: dict[str, list[int]] = {}
        for first, length in sorted({(old[0], len(old)) for old in self._table}, reverse=True):
            self._lengths.setdefault(first, []).append(length)
        self.first_words = frozenset(self._lengths)

    def __call__(self, words: Words) -> Words:
        return rewrite(words, self.first_words, self.match)

    def match(self, words: Words, i: int) -> Rewritten:
        for length in self._lengths.get(words[i], ()):
            if (new := self._table.get(tuple(words[i : i + length]))) is not None:
                return i + length, new
        return None


def pairs(text: str) -> dict[str, str]:
    """Read a table written as "old = new; other | third = theirs"."""
    entries = (entry.split("=") for entry in text.replace("\n", ";").split(";") if entry.strip())
    return {old.strip(): new.strip() for olds, new in entries for old in olds.split("|")}


def word_list(text: str) -> Words:
    return text.split()


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())

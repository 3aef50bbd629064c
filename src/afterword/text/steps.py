"""What normalizers are made of: named steps over many texts at once.

One pass over a corpus is several times faster than one per text, so a step sees lines. A `TextStep` gets them
as one string. A `WordStep` gets them as a `Text`, split into words.
"""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import Any, NamedTuple, TypeAlias

import numpy as np

END = "\0"  # no real text has it, and it keeps ASCII text one byte a character

Words: TypeAlias = list[str]
Rewritten: TypeAlias = tuple[int, Sequence[str]] | None  # where the replaced words end, and the new ones


class Text:
    """Lines as one list of words, in which END stands before and after each line."""

    def __init__(self, lines: str) -> None:
        self._words = f"\n{lines.replace(END, ' ')}\n".replace("\n", f" {END} ").split()
        self._ids: defaultdict[str, int] = defaultdict(itertools.count().__next__)
        self._codes = array("i", list(map(self._ids.__getitem__, self._words)))
        self.vocabulary = self._ids.keys()

    def lines(self) -> str:
        return " ".join(self._words)[1:-1].replace(END, "\n")

    def rewrite(self, triggers: AbstractSet[str], rule: Callable[[Words, int], Rewritten]) -> None:
        """Try `rule` at each word in `triggers`, left to right. Other words cost no Python code."""
        words, codes, code_of = self._words, self._codes, self._ids.__getitem__
        wanted = np.zeros(len(self._ids), np.bool_)
        wanted[list(map(code_of, self.vocabulary & triggers))] = True
        new_words: Words = []
        new_codes, done = array("i"), 0
        for i in np.flatnonzero(wanted.take(np.frombuffer(codes, np.intc))).tolist():
            if i >= done and (found := rule(words, i)):
                new_words += words[done:i]
                new_codes += codes[done:i]
                done, replacement = found
                new_words += replacement
                new_codes.extend(map(code_of, replacement))
        if done:
            new_words += words[done:]
            self._words, self._codes = new_words, new_codes + codes[done:]


class TextStep(NamedTuple):
    name: str
    apply: Callable[[str], str]


class WordStep(NamedTuple):
    name: str
    apply: Callable[[Text], None]


Step: TypeAlias = TextStep | WordStep


def run(steps: Iterable[Step], lines: str) -> str:
    text = None
    for step in steps:
        if isinstance(step, WordStep):
            step.apply(text := text or Text(lines))
        else:
            lines, text = step.apply(text.lines() if text else lines), None
    return text.lines() if text else lines


class Replacements:
    """Replaces words and runs of words. The longest match wins, and its result is not looked at again."""

    def __init__(self, table: Mapping[str, str]) -> None:
        self._trie: dict[str | None, Any] = {}  # a replacement stands under None
        for old, new in table.items():
            node = self._trie
            for word in old.split():
                node = node.setdefault(word, {})
            node[None] = new.split()
        self.first_words = frozenset(filter(None, self._trie))

    def __call__(self, text: Text) -> None:
        text.rewrite(self.first_words, self.match)

    def match(self, words: Words, i: int) -> Rewritten:
        node, found = self._trie, None
        while node := node.get(words[i], {}):
            i += 1
            if None in node:
                found = i, node[None]
        return found


def pairs(text: str) -> dict[str, str]:
    """Read a table written as "old = new; other | third = theirs"."""
    entries = (entry.split("=") for entry in text.replace("\n", ";").split(";") if entry.strip())
    return {old.strip(): new.strip() for olds, new in entries for old in olds.split("|")}


def word_list(text: str) -> Words:
    return text.split()


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())

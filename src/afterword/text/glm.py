"""NIST's global mapping rules: string rewriting, where the first rule that matches at a place wins."""

import re
from collections.abc import Sequence
from typing import NamedTuple

# Real files have thousands of rules, so each place tries only those that start as the text does.
_KEY_LENGTH = 3


class Rule(NamedTuple):
    old: str
    new: str
    before: str = ""  # the context that must stand on either side
    after: str = ""


class Rewriter:
    def __init__(self, rules: Sequence[Rule], copy_unmatched: bool = True) -> None:
        self._copy_unmatched = copy_unmatched
        self._by_start: dict[str, list[tuple[int, Rule]]] = {}
        for place, rule in enumerate(rules):
            self._by_start.setdefault(rule.old[:_KEY_LENGTH], []).append((place, rule))
        self._starts = re.compile(_any_of(sorted(self._by_start)) or "(?!)")

    def __call__(self, lines: str) -> str:
        text = " " + " \n ".join([" ".join(line.split()) for line in lines.split("\n")]) + " "
        out, done, at = [], 0, 0
        while found := self._starts.search(text, at):
            at = found.start()
            if rule := self._first_rule(text, at):
                out += [self._unmatched(text[done:at]), rule.new]
                at = done = at + len(rule.old)
            else:
                at += 1
        return "".join(out) + self._unmatched(text[done:])

    def _first_rule(self, text: str, at: int) -> Rule | None:
        matching = [
            (place, rule)
            for length in range(1, _KEY_LENGTH + 1)
            for place, rule in self._by_start.get(text[at : at + length], ())
            if text.startswith(rule.old + rule.after, at) and text.endswith(rule.before, 0, at)
        ]
        return min(matching)[1] if matching else None

    def _unmatched(self, text: str) -> str:
        return text if self._copy_unmatched else "\n" * text.count("\n")


def _any_of(starts: Sequence[str]) -> str:
    """Return a pattern, shaped as a trie, that matches wherever one of `starts` does."""
    if "" in starts or not starts:
        return ""
    rests: dict[str, list[str]] = {}
    for start in starts:
        rests.setdefault(start[0], []).append(start[1:])
    return "(?:" + "|".join(re.escape(first) + _any_of(rest) for first, rest in rests.items()) + ")"

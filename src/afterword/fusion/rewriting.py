"""Writing a list's phrases as the list has them: in its capitals, and in place of what they sound like."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import regex

from afterword.fusion.spelling import Alphabet
from afterword.text import folding

_RUN = re.compile(r"[^\W_]+")
# A word of the output, without the punctuation around it or a possessive ending.
_WORD = regex.compile(r"\w(?:\w|['’](?!s\b)(?=\w)|(?<=\d)[.,:/](?=\d))*|(?<=\w)['’]s\b", regex.I)
_STOP = re.compile("[.!?。]")


# Folded carriers, of which one must come just before unless there are none; a folded form; the spelling that
# it comes from; and its phrase.
Respelling: TypeAlias = tuple[tuple[str, ...], str, str, str]


class Edit(NamedTuple):
    start: int
    end: int
    text: str | None  # None keeps what is there, and bars other edits from it


class Capitals:
    """Rewrites the phrases that have capitals, wherever they occur, in their own case."""

    def __init__(self, phrases: Sequence[str]) -> None:
        cased = (_RUN.findall(phrase) for phrase in sorted(phrases, key=len) if phrase != phrase.lower())
        self._cased = {tuple(map(str.lower, runs)): runs for runs in cased if runs}
        self._lengths: dict[str, set[int]] = {}
        for key in self._cased:
            self._lengths.setdefault(key[0], set()).add(len(key))

    def apply(self, text: str) -> str:
        runs = _RUN.findall(text)
        keys, changed = tuple(map(str.lower, runs)), False
        starts = itertools.compress(itertools.count(), map(self._lengths.__contains__, keys))
        for i in reversed(list(starts)):  # so that a phrase wins over those inside it
            for length in sorted(self._lengths[keys[i]]):
                if cased := self._cased.get(keys[i : i + length]):
                    runs[i : i + len(cased)], changed = cased, True
        replacements = iter(runs)
        return _RUN.sub(lambda _: next(replacements), text) if changed else text


class Rewriter:
    """`phrases` are those that need no carrier. Tables are built when first needed, so compiling is quick."""

    def __init__(self, phrases: Sequence[str], respellings: Sequence[Respelling], alphabet: Alphabet) -> None:
        self._phrases, self._respellings, self._alphabet = phrases, respellings, alphabet

    @property
    def respells(self) -> bool:
        return bool(self._respellings)

    @functools.cached_property
    def capitals(self) -> Capitals:
        return Capitals(self._phrases)

    def edits(self, line: str) -> Iterator[Edit]:
        """Yield every place where a respelling applies, or where a longer phrase stands as it is."""
        spans = list(_WORD.finditer(line))
        words = self._folded([span[0] for span in spans])
        words = ["'s" if span[0][0] in "'’" else word for span, word in zip(spans, words, strict=True)]
        for first in range(len(words)):
            form = ""
            for last in range(first, len(words)):
                form = f"{form} {words[last]}".replace(" 's", "'s") if form else words[last]
                if (found := self._forms.get(form)) is None:
                    break
                start, end = spans[first].start(), spans[last].end()
                before = " " + " ".join(words[max(0, first - self._longest_carrier) : first])
                for carriers, _, spelling, text in found:
                    carried = not carriers or before.endswith(tuple(" " + one for one in carriers))
                    if carried and (_STOP.search(spelling) or not _STOP.search(line, start, end)):
                        own = Capitals([text]).apply(line[start:end]) if carriers else None
                        yield Edit(
                            start, end, own if spelling == text else _in_case_of(line[start:end], text)
                        )

    def may_span(self, before: str, after: str) -> bool:
        """Whether a phrase may start in `before` and end in `after`, whose last word is unfinished."""
        keys = tuple(_RUN.findall(before.lower()))
        cut, keys = len(keys), (*keys, *_RUN.findall(after.lower())[:-1])
        for first in range(cut):
            end = cut
            while keys[first:end] in self._beginnings:
                end += 1
                if end > len(keys) or keys[first:end] in self._keys:
                    return True
        return False

    def _folded(self, texts: Sequence[str]) -> list[str]:
        return self._alphabet.respell("\n".join(folding.fold_lines(texts))).split("\n")[: len(texts)]

    @functools.cached_property
    def _forms(self) -> dict[str, list[Respelling]]:
        """By folded form. The beginnings of forms are there too, with an empty list."""
        longer = zip(self._folded(self._phrases), self._phrases, strict=True)
        kept = [((), form, text, text) for form, text in longer if " " in form]
        table: dict[str, list[Respelling]] = {}
        for each in (*sorted(self._respellings, key=lambda each: not each[0]), *kept):
            table.setdefault(each[1], []).append(each)
            for match in re.finditer(r" |'s\b", each[1]):
                table.setdefault(each[1][: match.start()], [])
        return table

    @functools.cached_property
    def _longest_carrier(self) -> int:
        return max((len(one) for carriers, *_ in self._respellings for one in carriers), default=0)

    @functools.cached_property
    def _keys(self) -> set[tuple[str, ...]]:
        forms = {f"{one} {form}" for carriers, form, _, _ in self._respellings for one in carriers or ("",)}
        texts = (*forms, *self._phrases, *self._folded(self._phrases))
        return {tuple(_RUN.findall(text.lower())) for text in texts}

    @functools.cached_property
    def _beginnings(self) -> set[tuple[str, ...]]:
        return {key[:end] for key in self._keys for end in range(1, len(key))}


class Writing(NamedTuple):
    """All that one utterance's lists do to its text."""

    rewriters: Sequence[Rewriter]  # the call's first
    biased: bool  # with the lists switched off, what sounds like a phrase stays as it is
    allowed: tuple[frozenset[str], ...]  # folded words, if the vocabulary is closed
    alphabet: Alphabet

    def edits(self, line: str) -> list[Edit]:
        """Return the respellings, in order. Of two that overlap, the earlier wins, and then the longer."""
        if not (self.biased and any(each.respells for each in self.rewriters)):
            return []
        found = (edit for each in self.rewriters for edit in each.edits(line))
        chosen: list[Edit] = []
        for edit in sorted(found, key=lambda edit: (edit.start, -edit.end)):
            if not chosen or edit.start >= chosen[-1].end:
                chosen.append(edit)
        return [edit for edit in chosen if edit.text is not None]

    def allows(self, word: str) -> bool:
        folded = folding.fold(word).translate(self.alphabet).split()
        return all(any(each in words for words in self.allowed) for each in folded)


def _in_case_of(heard: str, text: str) -> str:
    """A phrase in lower case takes the case of what it replaces."""
    if text != text.lower():
        return text
    return text.upper() if heard.isupper() else text[0].upper() + text[1:] if heard[0].isupper() else text

"""Text for a synthesizer: numbers, units and titles in words, with its case and punctuation kept."""

import re

from afterword.text.english import as_spoken
from afterword.text.english.abbreviations import SHORT_FORMS, drop_punctuation
from afterword.text.english.number_words import NUMBER_WORDS, say, say_in_full
from afterword.text.english.units import ABBREVIATED, LETTERS
from afterword.text.english.written import MONTHS

_CLAUSE_END = re.compile(r"""([.,;:!?…]+)["')\]”’]*(?:\s+|$)|\s+[-–—]+\s+|—|\s*[()]\s*""")
_LAST_WORD = re.compile(r"[\w.]*$")
_SHORT_MONTHS = {month[:3] for month in MONTHS} | {"sept"}
_WRITTEN_WORD = re.compile(r"(?:[A-Za-z]\.){2,}|[^\W\d_]+(?:['’][^\W\d_]+)*")
_UNITS = "|".join(
    map(
        re.escape,
        [*ABBREVIATED, *LETTERS, *(name for unit in ABBREVIATED.values() for name in unit), "units"],
    )
)
# The normalizer reads all from 1100 to 2099 as years. These are not.
_QUANTITY = re.compile(
    rf"(?<![\d,.])(?:[12],\d{{3}}(?![\d]|,\d)|(?<=[$£€₹¥])\d{{4}}(?!\d)|\d{{4}}(?=(?:\s?(?:-|–|to)\s?\d+)?\s?(?:{_UNITS})(?![a-z])))",
    re.IGNORECASE,
)


def read_aloud(text: str) -> str:
    shouted = text.isupper() and len(_WRITTEN_WORD.findall(text)) > 1
    clauses = _clauses(" ".join((text.lower() if shouted else text).split()))
    spoken = as_spoken("\n".join(clause for clause, _ in clauses)).split("\n")
    parts = (
        f" {_restored(clause, said)}".rstrip() + mark
        for (clause, mark), said in zip(clauses, spoken, strict=True)
    )
    return re.sub(r"^\W+|[.,;:!?…]+(?=[.,;:!?…])", "", "".join(parts))


def _clauses(text: str) -> list[tuple[str, str]]:
    """Split at the marks where a reader pauses, and keep each with its clause."""
    clauses, done = [], 0
    for end in _CLAUSE_END.finditer(text):
        before, after = text[max(done, end.start() - 20) : end.start()], text[end.end() : end.end() + 1]
        if end[1] == "." and after and _is_abbreviation(_LAST_WORD.findall(before)[0], after):
            continue
        clauses.append((text[done : end.start()] + "." * (end[1] == "."), (end[1] or ",")[0]))
        done = end.end()
    return [*clauses, (text[done:], "")]


def _is_abbreviation(word: str, following: str) -> bool:
    if following.islower() or re.fullmatch(r"[A-HJ-Z]|e\.g|i\.e", word):
        return True
    if word in ("No", "Fig", "Vol") or word.lower() in _SHORT_MONTHS:
        return following.isdigit()
    return word in SHORT_FORMS or word.lower() in SHORT_FORMS


def _restored(clause: str, said: str) -> str:
    """Capitals tell a synthesizer to spell: "US" is not "us"."""
    for figure in _QUANTITY.findall(clause):
        value = int(figure.replace(",", ""))
        as_year, in_full = (f" {' '.join(read(value))} " for read in (say, say_in_full))
        said = f" {said} ".replace(as_year, in_full, 1)
    written: dict[str, list[str]] = {}
    for word in _WRITTEN_WORD.findall(clause):
        written.setdefault(drop_punctuation(word.lower()).strip(), []).append(word)
    words = ["", *said.replace("\1", " ").split()]
    for i, word in enumerate(words):
        forms = written.get(word)
        words[i] = forms.pop(0) if forms else word
        if word in ("am", "pm") and words[i - 1].lower() in NUMBER_WORDS | {"o'clock"}:
            words[i] = f"{word[0]}-m".upper()
    return " ".join(words[1:]).removesuffix(".")

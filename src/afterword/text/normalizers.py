"""What counts as the same word when scoring. Both sides get the same named steps."""

from collections.abc import Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, replace

import regex

from afterword.errors import InputError
from afterword.text import basic, markup, steps
from afterword.text.scripts import UNSPACED
from afterword.text.steps import Step

NORMALIZERS = ("none", "lower", "basic", "english", "whisper")
UNITS = ("mixed", "word", "char")

_UNSPACED_UNIT = regex.compile(rf"[{UNSPACED}]\p{{M}}*")
_CHARACTER = regex.compile(r"\S\p{M}*")
_OTHER_SPACE = regex.compile(r"[^\S\x00-\x7f]")
_ENGLISH = regex.compile(r"(?i)\s*(en|eng|english)([-_ ].*)?")


@dataclass(frozen=True)
class Normalizer:
    name: str
    steps: tuple[Step, ...]
    hypothesis_steps: tuple[Step, ...] | None = None  # a GLM file can have rules for one side only

    def apply(self, lines: str) -> str:
        """Normalize texts that stand one a line. Each branch of a choice is normalized by itself."""
        if not markup.has_marks(lines):
            return steps.run(self.steps, lines)
        parts = markup.MARK_OR_LINE_END.split(lines)
        parts[::2] = steps.run(self.steps, "\n".join(parts[::2])).split("\n")
        return " ".join(parts)

    def rungs(self) -> list["Normalizer"]:
        """Return this normalizer cut short after each step, and named for that step."""
        return [
            Normalizer(step.name, self.steps[:end], self.hypothesis_steps and self.hypothesis_steps[:end])
            for end, step in enumerate(self.steps, 1)
        ]


def is_english(language: str | None) -> bool:
    return bool(language and _ENGLISH.fullmatch(language))


def built_in(name: str | None, language: str | None = None) -> Normalizer:
    """Return a normalizer by name, or without one the default for the language."""
    if name is None:
        name = "english" if is_english(language) else "basic"
    if name == "english":
        from afterword.text.english import STEPS

        return Normalizer(name, STEPS)
    if name == "whisper":
        from afterword.text.whisper import whisper_step

        return Normalizer(name, (whisper_step(language is None or is_english(language)),))
    if name not in NORMALIZERS:
        choices = ", ".join(NORMALIZERS)
        raise InputError(f"there is no normalizer {name!r}. Use one of: {choices}, or a .toml or .glm file")
    every = (basic.UNICODE, basic.CASE, basic.TAGS, basic.PUNCTUATION)
    return Normalizer(name, every[: {"none": 1, "lower": 2, "basic": 4}[name]])


@dataclass(frozen=True)
class Tokenizer:
    """Turns texts into the units that are counted.

    `mixed` counts scripts without spaces by character and the rest by word. `char` counts no spaces.
    """

    normalizer: Normalizer
    unit: str = "mixed"

    def __post_init__(self) -> None:
        if self.unit not in UNITS:
            raise InputError(f"there is no unit {self.unit!r}. Use one of: {', '.join(UNITS)}")

    def __call__(self, texts: Sequence[str]) -> list[list[str]]:
        return [line.split() for line in self.lines(texts).split("\n")] if texts else []

    def lines(self, texts: Sequence[str]) -> str:
        """Return a line for each text, with ASCII white space between its units."""
        lines = self.normalizer.apply(as_lines(texts))
        if self.unit == "char":
            split = (line if line.isascii() else _CHARACTER.findall(line) for line in lines.split("\n"))
            return "\n".join(map(" ".join, split))
        return basic.on_non_ascii(self._split_unicode, lines)

    def _split_unicode(self, lines: str) -> str:
        lines = _OTHER_SPACE.sub(" ", lines)
        return _UNSPACED_UNIT.sub(r" \g<0> ", lines) if self.unit == "mixed" else lines

    @property
    def for_hypotheses(self) -> "Tokenizer":
        own = self.normalizer.hypothesis_steps
        return replace(self, normalizer=Normalizer(self.normalizer.name, own)) if own else self


def as_lines(texts: Sequence[str]) -> str:
    if "\n" in "".join(texts):
        texts = [text.replace("\n", " ") for text in texts]
    return "\n".join(texts)


def as_texts(texts: str | Iterable[str]) -> list[str]:
    if isinstance(texts, Mapping | AbstractSet) or not isinstance(texts, Iterable):
        raise InputError(f"expected a list of texts in matching order, not a {type(texts).__name__}")
    listed = [texts] if isinstance(texts, str) else list(texts)
    if not all(issubclass(kind, str) for kind in set(map(type, listed))):
        i = next(i for i, text in enumerate(listed) if not isinstance(text, str))
        raise InputError(f"expected texts, but item {i} is a {type(listed[i]).__name__}")
    return listed

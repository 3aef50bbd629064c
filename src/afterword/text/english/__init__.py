"""The `english` normalizer: one form for what is said alike, and nothing lost that a reader would act on."""

from afterword.text import basic
from afterword.text.english import abbreviations, contractions, fillers, spellings, spoken, written
from afterword.text.steps import Step, Text, TextStep, WordStep, run


def _one_reading(text: Text) -> None:
    written.spell_out(text)
    spoken.standardize(text)


_ABBREVIATIONS = TextStep("abbreviations", abbreviations.expand_cased)
_PUNCTUATION = TextStep("punctuation", abbreviations.drop_punctuation)
_TITLES = WordStep("titles", abbreviations.expand_titles)

STEPS: tuple[Step, ...] = (
    basic.UNICODE,
    basic.TAGS,
    _ABBREVIATIONS,
    basic.CASE,
    _PUNCTUATION,
    WordStep("contractions", contractions.expand),
    _TITLES,
    WordStep("fillers", fillers.drop),
    WordStep("spellings", spellings.americanize),
    WordStep("numbers", _one_reading),
)

_WRITTEN_TO_SPOKEN: tuple[Step, ...] = (
    basic.UNICODE,
    _ABBREVIATIONS,
    basic.CASE,
    _PUNCTUATION,
    _TITLES,
    WordStep("numbers", written.spell_out),
    WordStep("units", spoken.expand_units),
)


def as_spoken(lines: str) -> str:
    """Spell out numbers, units and titles, as a model without digits would write them."""
    return "\n".join([" ".join(line.split()) for line in run(_WRITTEN_TO_SPOKEN, lines).split("\n")])

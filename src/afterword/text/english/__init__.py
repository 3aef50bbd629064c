"""The `english` normalizer: one form for what is said alike, and nothing lost that a reader would act on."""

from afterword.text import basic
from afterword.text.english import abbreviations, contractions, fillers, spellings, spoken, written
from afterword.text.steps import Step, TextStep, WordStep, run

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
    WordStep("numbers", lambda words: spoken.standardize(written.spell_out(words))),
)

_WRITTEN_TO_SPOKEN: tuple[Step, ...] = (
    basic.UNICODE,
    _ABBREVIATIONS,
    basic.CASE,
    _PUNCTUATION,
    _TITLES,
    WordStep("numbers", lambda words: spoken.expand_units(written.spell_out(words))),
)


def as_spoken(lines: str) -> str:
    """Spell out numbers, units and titles, as a model without digits would write them."""
    return "\n".join([" ".join(line.split()) for line in run(_WRITTEN_TO_SPOKEN, lines).split("\n")])

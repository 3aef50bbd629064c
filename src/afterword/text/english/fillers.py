"""Hesitations and hums. "er" is not among them, since clinics say "ER"."""

from afterword.text.english.number_words import is_number
from afterword.text.steps import Replacements, Rewritten, Text, Words, pairs, word_set

_FILLERS = Replacements(
    pairs("""
        uh | uhh | uhhh | um | umm | ummm | uhm | erm | ehm | ah | ahh | aah | eh =
        hm | hmm | hmmm | mm | mmm | mmmm | mmh | mhm | mhmm | mmhm | mmhmm | % hesitation =
        uh huh = uhhuh
    """)
)
_BEFORE_A_UNIT = word_set("few several many square cubic per")


def drop(text: Text) -> None:
    text.rewrite(_FILLERS.first_words, _filler)


def _filler(words: Words, i: int) -> Rewritten:
    measured = is_number(words[i - 1]) or words[i - 1] in _BEFORE_A_UNIT or words[i + 1] == "hg"
    if words[i] == "mm" and measured and words[i + 1] not in ("hmm", "hm"):
        return None  # millimeters
    return _FILLERS.match(words, i)

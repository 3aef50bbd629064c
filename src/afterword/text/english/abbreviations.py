"""Titles and other shortened words, and the punctuation that English reads aloud."""

import re
import unicodedata

import regex

from afterword.text import basic
from afterword.text.english.number_words import say_digits
from afterword.text.steps import Replacements, Rewritten, Words, pairs, rewrite, word_set

# Safe in any case, with or without a full stop.
TITLES = pairs("""
    mr = mister; mrs | missis = missus; dr = doctor; drs = doctors; prof = professor; jr | jnr = junior
    snr = senior; capt = captain; sgt = sergeant; esq = esquire; etc | etcetera = et cetera; vs = versus
    approx = approximately; dept = department; govt = government; ltd = limited; blvd = boulevard
""")
# These are words or medical terms too, so they need a capital and a full stop.
_BEFORE_A_NAME = pairs("""
    Gen = general; Col = colonel; Lt = lieutenant; Maj = major; Cpl = corporal; Adm = admiral; Sen = senator
    Rep = representative; Gov = governor; Pres = president; Hon = honorable; Rev = reverend; Fr = father
    Mt = mount; Ft = fort; Supt = superintendent; Asst = assistant
""")
_BEFORE_A_NUMBER = pairs("""
    Jan = january; Feb = february; Mar = march; Apr = april; Aug = august; Sep | Sept = september
    Oct = october; Nov = november; Dec = december; No = number; Fig = figure; Vol = volume
""")
_ANYWHERE = pairs("Sr = senior; Ave = avenue; Rd = road")
_SAINTS = word_set("""
    andrew anne anthony augustine barts bernard catherine charles christopher david francis george helen
    helena james joan john joseph jude kitts lawrence louis lucia luke margaret mark martin mary matthew
    michael nicholas patrick paul pete peter petersburg stephen thomas valentine vincent
""")
_AFTER_ST_IN_AN_ECG = word_set("elevation elevations depression segment segments changes")

# Patterns start at a full stop or another rare character, which is found far more quickly than a word is.
_SHORTENED = regex.compile(r"\.(?<=\b([A-Z][a-z]{1,3})\.)")
_NAME, _NUMBER = re.compile(" [A-Z]"), re.compile(r" ?\d")
_NETWORK = re.compile(r"G(?<=(?<![\w.,])[2-6]G)\b")
_INITIALS = re.compile(r"\.(?<=(?<![\w'])[a-z]\.)(?=[a-z](?![a-z\d]))")
_DOT = re.compile(r"\.(?=(?:com|org|net|edu|gov|io|co\.uk)\b)|\.(?<=\bwww\.)|\.(?<=\.co\.)(?=uk\b)")
_NUMBER_SIGN = re.compile(r"#(?= ?\d)")
_AT = re.compile(r"@(?=\w| )")
_BECAUSE = re.compile(r"'cause\b(?!')")
_HUMMED_NO = re.compile(r"uh-uh(?<![\w-]uh-uh)(?![\w-])")  # without its hyphen it would be two fillers
_INSIDE_A_NUMBER = r"\d - (?=\d) | \d ' (?=s\b) | (?<![\w.-]) - (?=[$£€])"  # 5-10, 1990's, -$5
_LATIN_ACCENT = regex.compile(r"(?<=[a-z])[\u0300-\u036f]+")
_LIGATURES = str.maketrans({"æ": "ae", "œ": "oe", "⁄": "/"})
_EN_DASH_IN_RANGE = re.compile(r"(?<=\d)–(?=\d)")


def expand_cased(text: str) -> str:
    """Expand what only its capitals and full stop mark as an abbreviation."""
    out, done = [], 0
    for stop in _SHORTENED.finditer(text):
        short, start, end = stop[1], stop.start(1), stop.end()
        table = (
            _BEFORE_A_NUMBER if _NUMBER.match(text, end) else _BEFORE_A_NAME if _NAME.match(text, end) else {}
        )
        answer = short == "No" and not text[max(0, start - 2) : start].strip(" ").isalnum()
        if (full := table.get(short) or _ANYWHERE.get(short)) and not answer:
            out += [text[done:start], full, " "]
            done = end
    text = "".join(out) + text[done:]
    if _NETWORK.search(text):  # 5G is not five grams
        text = re.sub(r"(?<![\w.,])([2-6])G\b", lambda match: f"{say_digits(match[1])[0]} G", text)
    return text


def drop_punctuation(text: str) -> str:
    """As `basic`, but Latin accents go, initials close up, and marks that are spoken become words."""
    text = basic.on_non_ascii(_plain_letters, text)
    text = _INITIALS.sub("", _DOT.sub(" dot ", text))
    text = _AT.sub(" at ", _NUMBER_SIGN.sub(" number ", text))
    return basic.drop_marks(_BECAUSE.sub(" because", _HUMMED_NO.sub("uhuh", text)), _INSIDE_A_NUMBER)


def _plain_letters(text: str) -> str:
    text = basic.unify_characters(_EN_DASH_IN_RANGE.sub("-", text)).translate(_LIGATURES)
    return unicodedata.normalize("NFC", _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", text)))


_TITLES = Replacements(TITLES)


def expand_titles(words: Words) -> Words:
    return rewrite(words, _TITLES.first_words | {"st"}, _title)


def _title(words: Words, i: int) -> Rewritten:
    if words[i] != "st":
        return _TITLES.match(words, i)
    name = words[i + 1].removesuffix("'s")
    if name in _SAINTS or name.removesuffix("s") in _SAINTS:
        return i + 1, ["saint"]
    return None if words[i + 1] in _AFTER_ST_IN_AN_ECG else (i + 1, ["street"])

"""Titles and other shortened words, and the punctuation that English reads aloud."""

import itertools
import re
import unicodedata
from typing import Any

import regex

from afterword.text import basic
from afterword.text.english.number_words import say_digits
from afterword.text.steps import END, Replacements, Rewritten, Text, Words, pairs, word_set

# Safe in any case, with or without a full stop.
TITLES = pairs("""
    mr = mister; mrs | missis = missus; dr = doctor; drs = doctors; prof = professor; jr | jnr = junior
    snr = senior; capt = captain; sgt = sergeant; esq = esquire; etc | etcetera = et cetera; vs = versus
    approx = approximately; dept = department; govt = government; ltd = limited; blvd = boulevard
    ave = avenue; rd = road
""")
# These are words or medical terms too, so they need a capital and a full stop.
_BEFORE_A_NAME = pairs("""
    Gen = general; Col = colonel; Lt = lieutenant; Maj = major; Cpl = corporal; Adm = admiral; Sen = senator
    Rep = representative; Gov = governor; Pres = president; Hon = honorable; Rev = reverend; Fr = father
    Mt = mount; Ft = fort; Supt = superintendent; Asst = assistant
""")
_BEFORE_A_NUMBER = pairs("No = number; Fig = figure; Vol = volume")
_ANYWHERE = pairs("Sr = senior")
_BEFORE_A_SAINT = word_set("in to at from of near") | {END}
_SAINTS = word_set("""
    andrew anne anthony augustine barts bernard catherine charles christopher david francis george helen
    helena james joan john joseph jude kitts lawrence louis lucia luke margaret mark martin mary matthew
    michael nicholas patrick paul pete peter petersburg stephen thomas valentine vincent
""")
_AFTER_ST_IN_AN_ECG = word_set("elevation elevations depression segment segments changes")

# Patterns start at a full stop or another rare character, which is found far more quickly than a word is.
_SHORT_FORMS = itertools.groupby(sorted((*_BEFORE_A_NAME, *_BEFORE_A_NUMBER, *_ANYWHERE), key=len), len)
_SHORTENED = re.compile(
    r"\.(?:" + "|".join(rf"(?<=\b({'|'.join(forms)})\.)" for _, forms in _SHORT_FORMS) + ")"
)
_NAME, _NUMBER = re.compile(" [A-Z]"), re.compile(r" ?\d")
_NETWORK = re.compile(r"G(?<=(?<![\w.,])[2-6]G)\b")
_INITIALS = re.compile(r"\.(?<=(?<![\w'])[a-z]\.)(?=[a-z](?![a-z\d]))")
_DOT = re.compile(r"\.(?=\w)(?:(?=(?:com|org|net|edu|gov|io|co\.uk)\b)|(?<=\bwww\.)|(?<=\.co\.)(?=uk\b))")
_PER = "(?:[mk]?g|[md]?l|m2|s|sec|min|minute|h|hr|hour|day|week|wk|month|year|yr|dose|share)"
_SPOKEN_MARKS: tuple[tuple[str, Any, str], ...] = (
    ("#", re.compile(r"#(?= ?\d)"), " number "),
    ("@", re.compile(r"@(?=\w| )"), " at "),
    ("'cause", re.compile(r"'cause\b(?!')"), " because"),
    # These mean no. Without their hyphens they would be fillers.
    ("uh-uh", re.compile(r"(?:huh|nuh|uh)-uh(?![\w-])(?<!-uh-uh)"), "uhuh"),
    ("mm-mm", re.compile(r"mm-mm(?<![\w-]mm-mm)(?![\w-])"), "uhuh"),
    (
        "-",
        re.compile(
            r"-(?=[$£€]?\.?\d)(?:(?<=\d[%°g]-)|(?<=\d(?:[ap]m|m[gl]|kg)-)|(?<=\dmcg-)|(?<=\d-)(?=[$£€]))"
        ),
        " to ",
    ),
    ("-", re.compile(r"-(?<=\d-)(?=\d/\d)"), " "),  # 1-1/2
    ("-", re.compile(r"-(?<=\d-)hr\b"), " hour"),  # a 24-hr period
    ("-", re.compile(r"-(?<=\d-)min\b"), " minute"),
    ("$-", re.compile(r"\$-(?=\.?\d)"), "-$"),
    (
        "/",
        regex.compile(rf"/(?={_PER}\b)(?<=(?:\d ?[a-z]*|\b(?:[mk]?g|mcg|m?l|mmol|iu|units?|km|beats))/)"),
        " per ",
    ),
)
_INSIDE_A_NUMBER = (r"\d-(?=\d)", r"\d'(?=s\b)", r"(?<![\w.-])-(?=[$£€])")  # 5-10, 1990's, -$5
_LATIN_ACCENT = regex.compile(r"(?<=[a-z])[\u0300-\u036f]+")
_LIGATURES = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "⁄": "/"})
_EN_DASH = re.compile(r"–(?=[$£€]?\.?\d)")  # a range or a minus sign


def expand_cased(text: str) -> str:
    """Expand what only its capitals and full stop mark as an abbreviation."""
    out, done = [], 0
    for stop in _SHORTENED.finditer(text):
        short, end = stop[stop.lastindex or 0], stop.end()
        start = stop.start() - len(short)
        table = (
            _BEFORE_A_NUMBER if _NUMBER.match(text, end) else _BEFORE_A_NAME if _NAME.match(text, end) else {}
        )
        answer = short == "No" and not text[max(0, start - 2) : start].strip(" ").isalnum()
        if (full := table.get(short) or _ANYWHERE.get(short)) and not answer:
            out += [text[done:start], full, " "]
            done = end
    text = "".join(out) + text[done:]
    for digit in {text[match.start() - 1] for match in _NETWORK.finditer(text)}:  # 5G is not five grams
        text = re.sub(rf"{digit}G(?<![\w.,]..)\b", f"{say_digits(digit)[0]} G", text)
    return text


def drop_punctuation(text: str) -> str:
    """As `basic`, but Latin accents go, initials close up, and marks that are spoken become words."""
    text = basic.on_non_ascii(_plain_letters, text)
    text = _INITIALS.sub("", _DOT.sub(" dot ", text))
    for sign, pattern, spoken in _SPOKEN_MARKS:
        text = pattern.sub(spoken, text) if sign in text else text
    return basic.drop_marks(text, _INSIDE_A_NUMBER)


def _plain_letters(text: str) -> str:
    text = basic.unify_characters(_EN_DASH.sub("-", text)).translate(_LIGATURES)
    return unicodedata.normalize("NFC", _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", text)))


_TITLES = Replacements(TITLES)


def expand_titles(text: Text) -> None:
    text.rewrite(_TITLES.first_words | {"st"}, _title)


def _title(words: Words, i: int) -> Rewritten:
    if words[i] != "st":
        return _TITLES.match(words, i)
    if words[i + 1] in _AFTER_ST_IN_AN_ECG:
        return None
    name = words[i + 1].removesuffix("'s")
    if name in _SAINTS or name.removesuffix("s") in _SAINTS or words[i - 1] in _BEFORE_A_SAINT:
        return i + 1, ["saint"]
    return i + 1, ["street"]

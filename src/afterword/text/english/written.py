"""Digits and symbols, spelled out as they are read aloud."""

import itertools
import re

from afterword.text.english import units
from afterword.text.english.number_words import (
    DIGITS,
    MOST_DIGITS,
    SCALES,
    is_number,
    ordinal,
    parse,
    plural,
    say,
    say_digits,
    say_in_full,
    say_two_digits,
)
from afterword.text.steps import END, Replacements, Rewritten, Text, Words, pairs, word_list, word_set

MONTHS = word_list("january february march april may june july august september october november december")
BREAK = "\1"  # keeps two written numbers from being parsed as one
PERIODS = word_set("day days week weeks month months year years hour hours time times")

_SHORT_MONTHS = {month[:3]: month for month in MONTHS if month != "may"} | {"sept": "september"}
_HALF_DAYS = ("am", "pm")
_WHOLE = r"\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d{1,2}(?:,\d\d){1,5},\d{3}(?!\d)|\d+"  # 1,000,000 and 10,00,000
_AMOUNT = re.compile(rf"({_WHOLE})?(?:\.(\d+))?")
_LETTERS_AT_THE_END = re.compile(r"(.*\d)([a-z]{1,2})")
_TELEPHONE = re.compile(r"\d{3} \d{3}[ -]\d{4}(?= )")
_PIECE = re.compile(
    rf"""(?x)
      (?P<date> (?:19|20)\d\d - (?:0[1-9]|1[0-2]) - [0-3]\d ) (?!\d)
    | (?P<phone> (?:\d{{1,3}}-){{1,2}}\d{{3}}-\d{{4}}
              | (?!\d\d0-[1-9]\d\d0)\d{{3}}-\d{{4}} ) (?!\d)  # not 750-1250
    | (?P<clock> \d\d? (?::[0-5]\d){{1,2}} (?!\d) | \d\d?\.[0-5]\d (?=[ap]m$) )
    | (?P<slashed> \d+ (?:/\d+)+ ) (?![.,]?\d)
    | (?P<whole> {_WHOLE} ) (?: (?P<decimals> (?:\.\d+)+ ) | (?P<ending> st|nd|rd|th|'?s ) (?![a-z]) )?
    | (?P<fraction> \.\d+ )
    | (?P<letters> [^\W\d]+ (?:'[^\W\d]+)* )
    | (?P<sign> [-/] )
    """
)
_HAS_DIGIT = re.compile(r"\d")
_SCALE_LETTERS = pairs("k = thousand; m | mn | mm = million; b | bn = billion; t | tn = trillion")
_NUMBERED = word_set("type phase stage grade class level war part chapter act volume factor")
_SIGNS = Replacements(
    pairs("+ = plus; × = times; ÷ = divided by; ± = plus or minus; - = minus; 401 k | 401k = four oh one k")
    | {"=": "equals"}
)
_ROMAN = pairs("ii = two; iii = three; iv = four; vi = six; vii = seven; viii = eight; ix = nine")
_COMPARISONS = pairs("< = less than; > = greater than")
_AFTER_ROMAN_ONE = word_set("diabetes diabetic error trial study cancer") | {END}
_MIXED = word_set("half third thirds quarter quarters eighth eighths")
_PARTS = {2: ("half", "halves"), 4: ("quarter", "quarters")}


def spell_out(text: Text) -> None:
    """The result may hold BREAK."""
    written = set(filter(_HAS_DIGIT.search, itertools.filterfalse(str.isalpha, text.vocabulary)))
    written |= {*units.CURRENCIES, *_SIGNS.first_words, *_COMPARISONS, *_SHORT_MONTHS, *_NUMBERED}
    text.rewrite(written, _spelled)


def _spelled(words: Words, i: int) -> Rewritten:
    word, following = words[i], words[i + 1]
    if word in _NUMBERED:
        one = following == "i" and words[i + 2] in _AFTER_ROMAN_ONE
        return (i + 2, [word, _ROMAN.get(following, "one")]) if one or following in _ROMAN else None
    if word in _SHORT_MONTHS:
        return (i + 1, [_SHORT_MONTHS[word]]) if following[0].isdigit() or words[i - 1][0].isdigit() else None
    if word in _COMPARISONS:
        return (i + 1, _COMPARISONS[word].split()) if is_number(following) else None
    if sign := _SIGNS.match(words, i):
        return sign
    found = _money(words, i) if word in units.CURRENCIES else _digits(words, i)
    return found and (found[0], _kept_apart(list(found[1]), words, found[0]))


def _digits(words: Words, i: int) -> Rewritten:
    word, following = words[i], words[i + 1]
    if word.isdecimal() and len(word) < 5:
        if phone := _TELEPHONE.match(" ".join(words[i : i + 4])):
            return i + len(phone[0].split()), say_digits(re.sub(r"\D", "", phone[0]))
        counted = following in PERIODS or following in SCALES or following in units.ABBREVIATED
        beside = (words[i - 1], following.replace("may", ""))  # "5 may be enough"
        if (
            0 < int(word) < 32
            and not counted
            and any(each in MONTHS or each in _SHORT_MONTHS for each in beside)
        ):
            return i + 1, ordinal(say(int(word)))
        if word == "911" and not counted:
            return i + 1, say_digits(word)
    # What follows can decide the reading, and may stand apart: "5 g" and "4.30 pm" are "5g" and "4.30pm".
    joined = word[-1].isdigit() and (following in units.LETTERS or following in _HALF_DAYS)
    spoken = _read(word + following if joined else word)
    if following in SCALES and len(digits := word.replace(",", "")) == 4 and digits.isdecimal():
        spoken = say_in_full(int(digits))  # not as a year
    if spoken[1:] and spoken[-1] in _MIXED and "/" in word and words[i - 1].isdecimal():
        spoken = ["and", *(["a", *spoken[1:]] if spoken[0] == "one" else spoken)]  # 2 1/2
    return i + 1 + joined, spoken


def _kept_apart(spoken: Words, words: Words, end: int) -> Words:
    """Where two numbers would read as one, the first keeps a comma: "100, 20 mg" is not 120 mg."""
    following = words[end]
    if following == "and" and words[end + 1].isdecimal():
        return [*spoken, BREAK]
    decimal = "point" in spoken and spoken[-1] in DIGITS
    if not (_AMOUNT.fullmatch(following) or (decimal and following in DIGITS)):
        return spoken
    return _with_comma(spoken) if _would_fuse(spoken, _read(following)) else [*spoken, BREAK]


def _would_fuse(first: Words, second: Words) -> bool:
    if "point" in first and first[-1] in DIGITS and second[0] in DIGITS:
        return True
    both = [*first, *second, END]
    return any(parse(both, start)[1] > len(first) for start in (0, len(first) - 1))


def _with_comma(spoken: Words) -> Words:
    return [*spoken[:-1], spoken[-1] + ","]


def _in_a_row(numbers: list[Words]) -> Words:
    """Join figures that have only a silent mark between them: "20/5 mg" is not 25 mg."""
    spoken = [_with_comma(a) if _would_fuse(a, b) else a for a, b in itertools.pairwise(numbers)]
    return [word for part in (*spoken, numbers[-1]) for word in part]


def _read(word: str) -> Words:
    pieces = list(_PIECE.finditer(word))
    spoken: Words = []
    for k, piece in enumerate(pieces):
        text = piece[0]
        if piece["date"]:
            year, month, day = map(int, text.split("-"))
            spoken += [MONTHS[month - 1], *ordinal(say(day)), *say(year)]
        elif piece["phone"]:
            spoken += say_digits(text.replace("-", ""))
        elif piece["clock"]:
            spoken += _clock(*map(int, re.split("[:.]", text)))
        elif piece["slashed"]:
            spoken += _slashed(text.split("/"))
        elif piece["whole"]:
            number = _number(piece["whole"], piece["decimals"], piece["ending"])
            spoken = _in_a_row([spoken, number]) if spoken else number
        elif piece["fraction"]:
            spoken += _number("0", text, None)
        elif piece["letters"]:
            quantity = k and k == len(pieces) - 1 and not pieces[0]["letters"] and text in units.LETTERS
            spoken += units.LETTERS[text].after(spoken == ["one"]) if quantity else [text]
        elif not k:
            spoken.append("minus")
        elif text == "/":
            spoken.append("over")
        elif word.count("-") == 1 and _rises(pieces[k - 1][0], pieces[min(k + 1, len(pieces) - 1)][0]):
            spoken.append("to")
    return spoken or [word]


def _rises(first: str, second: str) -> bool:
    """Whether a hyphen is likely to mark a range, and not a score or a code."""
    try:
        low, high = (float(text.replace(",", "").replace(":", ".")) for text in (first, second))
    except ValueError:
        return False
    return low < high and not re.match(r"0\d", second)


def _number(whole: str, decimals: str | None, ending: str | None) -> Words:
    digits = whole.replace(",", "")
    # Codes and telephone numbers are read digit by digit.
    is_code = len(digits) > 9 and digits == whole and not digits.endswith("000")
    if is_code or len(digits) > MOST_DIGITS or (int(digits[0]) == 0 and len(digits) > 1):
        spoken = say_digits(digits)
    else:
        spoken = say_in_full(int(digits)) if decimals or ending == "th" else say(int(digits))
    for part in (decimals or "").split(".")[1:]:
        spoken += ["point", *say_digits(part)]
    return spoken if not ending else plural(spoken) if ending.endswith("s") else ordinal(spoken)


def _clock(hours: int, minutes: int, seconds: int = 0) -> Words:
    if minutes or seconds:
        return [*say(hours), *say_two_digits(minutes), *(say_two_digits(seconds) if seconds else [])]
    return [*say(hours), "o'clock" if 1 <= hours <= 12 else "hundred"]


def _slashed(parts: list[str]) -> Words:
    spoken = [_number(part, None, None) for part in parts]
    if len(parts) == 2 and len(parts[0] + parts[1]) < 7:
        top, bottom = map(int, parts)
        if top >= 60 and top > bottom >= 30:  # a blood pressure
            return [*spoken[0], "over", *spoken[1]]
        if bottom in (10, 100) and top <= bottom:
            return [*spoken[0], "out", "of", *spoken[1]]
        if 0 < top < bottom < 10:
            part = _PARTS.get(bottom) or (ordinal(spoken[1])[0], ordinal(spoken[1])[0] + "s")
            return [*spoken[0], part[top > 1]]
    is_date = len(parts) == 3 and len(parts[2]) in (2, 4)
    return list(itertools.chain(*spoken)) if is_date else _in_a_row(spoken)


def _money(words: Words, i: int) -> Rewritten:
    """Read a symbol and the amount after it. One that follows its amount is left to be read as a unit."""
    currency, figure, end = units.CURRENCIES[words[i]], words[i + 1], i + 2
    if not _HAS_DIGIT.search(figure[:2]):
        return None
    scale = []
    if (parts := _LETTERS_AT_THE_END.fullmatch(figure)) and parts[2] in _SCALE_LETTERS:
        figure, scale = parts[1], [_SCALE_LETTERS[parts[2]]]
    elif words[end] in SCALES or words[end] in _SCALE_LETTERS:
        scale, end = [_SCALE_LETTERS.get(words[end], words[end])], end + 1
    if not (amount := _AMOUNT.fullmatch(figure)):
        return end, [*_read(figure), *scale, currency.many]
    whole, decimals = amount[1] or "0", amount[2] or ""
    change = units.SMALL_CHANGE.get(currency.one)
    if scale or len(decimals) != 2 or not change:
        spoken = _number(whole, decimals and f".{decimals}", None) + scale
        return end, [*spoken, *currency.after(spoken == ["one"])]
    spoken, cents = _number(whole, None, None), int(decimals)
    large = [] if spoken == ["zero"] and cents else [*spoken, *currency.after(spoken == ["one"])]
    return end, large + ([*say(cents), *change.after(cents == 1)] if cents else [])

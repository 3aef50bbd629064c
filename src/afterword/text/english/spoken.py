"""Spoken numbers are parsed and said again, so that each value has one reading.

Digits that are said one by one are never joined: "five six" is not fifty-six.
"""

from decimal import Decimal

from afterword.text.english import units
from afterword.text.english.number_words import (
    DIGITS,
    NUMBER_WORDS,
    ORDINALS,
    SCALES,
    UNDER_100,
    is_number,
    ordinal,
    parse,
    parse_under_100,
    say,
    say_digits,
    say_in_full,
)
from afterword.text.english.written import BREAK, MONTHS, PERIODS
from afterword.text.steps import END, Rewritten, Text, Words, pairs, word_set

_ZEROS = word_set("zero oh o naught")
_TIMES = {"double": 2, "triple": 3}
_STARTS = NUMBER_WORDS.union(_ZEROS, _TIMES, ("a", "point", "negative", "half"))
_AFTER_A = word_set("one hundred half dollar pound euro").union(SCALES)
_CONTINUES = NUMBER_WORDS.union(_ZEROS, ("point", "and", "o'clock"))
_BEFORE_A_LAST_DIGIT = NUMBER_WORDS | {"point", "oh"}
_BEFORE_A_BARE_NUMBER = word_set("about around only like than is was of over under up down by from") | {END}
_BEFORE_THE_NOUN_POINT = word_set("this that the some which what any no every each a my your his her their")
_BEFORE_A_VAGUE_NUMBER = word_set("few several couple many per the odd")
_ONE_PART = {"half": ["half"], "third": ["a", "third"], "quarter": ["a", "quarter"]}
_AFTER_PER = pairs("h = hour; s = second; g = gram; l = liter")
_UNIT_WORDS = frozenset({*units.ABBREVIATED, *units.BY_NAME, "percent"})
_SCALE_NAMES = {size: name for name, size in SCALES.items()}
_TEMPERATURES = {"c": "celsius", "centigrade": "celsius", "f": "fahrenheit"}


def standardize(text: Text) -> None:
    text.rewrite(_STARTS, _number)
    expand_units(text)


def _number(words: Words, i: int) -> Rewritten:
    word, following = words[i], words[i + 1]
    if word == "a" and following not in _AFTER_A:
        return None
    if word == "one" and following in _ONE_PART and words[i - 1] not in NUMBER_WORDS:
        return i + 2, _ONE_PART[following]
    if word in UNDER_100 and following not in _CONTINUES and words[i - 1] not in MONTHS and word != "zero":
        return None  # the usual case
    if word == "a" and following == "one":  # "a $100 deal" is "a hundred dollar deal"
        return (i + 1, []) if words[i + 2] == "hundred" or words[i + 2] in SCALES else None
    if word == "a" and following in ("half", "dollar", "pound", "euro"):
        return None if words[i - 1] in ("and", "half") else (i + 1, ["one"] * (following != "half"))
    if word == "negative":  # but "the test was negative two days ago"
        end = parse(words, i + 1)[1]
        return (i + 1, ["minus"]) if end > i + 1 and words[end] not in PERIODS else None
    if word == "half":
        return (
            (i + 3, _say(Decimal(SCALES[words[i + 2]]) / 2))
            if following == "a" and words[i + 2] in SCALES
            else None
        )
    if word in _TIMES:
        return _repeated_digit(words, i)
    if word in _ZEROS and following != "point":
        return _zeros(words, i)
    return _quantity(words, i)


def _quantity(words: Words, i: int) -> Rewritten:
    whole, end = (0, i + 1) if words[i] in _ZEROS else _whole(words, i)
    decimals, end = _decimals(words, end)
    if end == i or (not decimals and words[i] in _ZEROS and words[i] != "zero"):
        return None
    if words[i] == "point" and not _starts_a_decimal(words, i, end):
        return end + (words[end] in SCALES), words[i : end + (words[end] in SCALES)]
    if not decimals and words[end : end + 3] == ["and", "a", "half"]:
        if words[end - 1] in SCALES:
            return end + 3, _say(Decimal(whole + SCALES[words[end - 1]] // 2))
        decimals, end = "5", end + 3
    if decimals and words[end] in SCALES and len(decimals) < 10:
        return end + 1, _say(Decimal(f"{whole}.{decimals}") * SCALES[words[end]])
    if decimals:
        return end, [*say_in_full(whole), "point", *say_digits(decimals)]
    if words[end] == "and" and words[end + 1] in ORDINALS and whole >= 100:
        return end + 1, say_in_full(whole)
    if words[i - 1] in MONTHS and 0 < whole < 32 and _is_day(words, i, end):
        return end, ordinal(say(whole))
    if words[end] == "o'clock" and words[end + 1] in ("am", "pm"):
        end += 1
    return end, say(whole) if whole < 10**6 else _say(Decimal(whole))


def _starts_a_decimal(words: Words, i: int, end: int) -> bool:
    """It does not in "at that point two people left"."""
    before = words[i - 1]
    ends_a_range = before == "to" and words[i - 2] in NUMBER_WORDS
    return before not in _BEFORE_THE_NOUN_POINT and (
        _is_measured(words, end) or before in _BEFORE_A_BARE_NUMBER or ends_a_range
    )


def _whole(words: Words, i: int) -> tuple[int, int]:
    """Parse a whole number, also in the short forms that have only one meaning."""
    if words[i] == "hundred" or words[i] in SCALES:  # "hundred percent"
        window = ["one", *words[i : i + 30], END]
        value, length = parse(window, 0)
        counted = length > 2 or words[i + 1] in _UNIT_WORDS
        alone = not (
            is_number(words[i - 1]) or words[i - 1] in _BEFORE_A_VAGUE_NUMBER or words[i - 1][-1] == ","
        )
        bare = words[i - 1] in _BEFORE_A_BARE_NUMBER or (counted and alone)
        return (value, i + length - 1) if bare else (0, i)
    value, end = parse(words, i)
    if value == 20 and words[end] in _ZEROS and (year := DIGITS.get(words[end + 1])):
        return 2000 + year, end + 2
    rest, after = parse_under_100(words, end + (words[end] in _ZEROS))
    if value in (1, 2) and (rest >= 10) != (words[end] in _ZEROS) and rest and words[after] == "over":
        return 100 * value + rest, after  # "one twenty over eighty"
    return value, end


def _decimals(words: Words, i: int) -> tuple[str, int]:
    """Return the digits after a "point" at `i`, and where they end."""
    if words[i] != "point":
        return "", i
    value, end = parse_under_100(words, i + 1)
    if value >= 10:  # "point twenty five"
        return str(value), end
    digits, end = "", i + 1
    while (words[end] in DIGITS or words[end] in _ZEROS) and not (digits and words[end + 1] == "point"):
        digits, end = digits + str(DIGITS.get(words[end], 0)), end + 1
    return (digits, end) if digits else ("", i)


def _say(value: Decimal) -> Words:
    """Round millions are read with a point, as people read them: "five point four million"."""
    size = max((size for size in _SCALE_NAMES if 10**6 <= size <= value), default=1)
    if size > 1 and value % (size // 1000):
        size = 1
    whole, _, decimals = f"{(value / size).normalize():f}".partition(".")
    if size == 1 and not decimals:
        return say(int(whole))
    point = ["point", *say_digits(decimals)] if decimals else []
    return [*say_in_full(int(whole)), *point, *([_SCALE_NAMES[size]] if size > 1 else [])]


def _zeros(words: Words, i: int) -> Rewritten:
    """Inside a number "oh" is a zero. A single one before a last digit is written "oh", as in 9:05."""
    end = i
    while words[end] in _ZEROS:
        end += 1
    after_number, before_digit = words[i - 1] in NUMBER_WORDS, words[end] in DIGITS
    if end == i + 1 and after_number and before_digit:
        return end, ["oh"]
    said_as_digits = before_digit and (end > i + 1 or words[end + 1] in DIGITS)
    last_of_several = words[i - 1] in DIGITS and (words[i - 2] in DIGITS or words[i - 2] in _ZEROS)
    if said_as_digits or last_of_several:
        return end, ["zero"] * (end - i)
    return end, words[i:end]


def _repeated_digit(words: Words, i: int) -> Rewritten:
    digit = "zero" if words[i + 1] in _ZEROS else words[i + 1]
    if digit in DIGITS and (words[i - 1] in DIGITS or words[i + 2] in DIGITS):
        return i + 2, [digit] * _TIMES[words[i]]
    return None


def _is_measured(words: Words, i: int) -> bool:
    return words[i] in _UNIT_WORDS or words[i] in SCALES


def _is_day(words: Words, i: int, end: int) -> bool:
    if words[end] in ORDINALS or words[end] in PERIODS or _is_measured(words, end):
        return False
    year = parse_under_100(words, i)[0] in (19, 20) and UNDER_100.get(words[end], 0) >= 10
    return not year and (words[i - 1], words[i]) != ("may", "one")


def expand_units(text: Text) -> None:
    text.rewrite(_UNIT_WORDS.union(_AFTER_PER, [BREAK]), _unit)


def _unit(words: Words, i: int) -> Rewritten:
    word, before = words[i], words[i - 1]
    if word == BREAK or (word in _AFTER_PER and before == "per"):
        return i + 1, _AFTER_PER.get(word, "").split()
    unit = _unit_named(word)
    if before in NUMBER_WORDS and words[i + 1] == "to" and _is_repeated(words, i):
        return i + 1, []
    in_a_rate = before == "per" or (word in units.ABBREVIATED and words[i + 1] == "per")
    if not unit or not (before in NUMBER_WORDS or word in ("%", "°") or in_a_rate):
        return None
    one = before == "per" or (before == "one" and words[i - 2] not in _BEFORE_A_LAST_DIGIT)
    spoken, end = unit.after(one), i + 1
    if unit.one == "degree" and words[end] in _TEMPERATURES:
        return end + 1, [*spoken, _TEMPERATURES[words[end]]]
    if word == "mm" and words[end] == "hg":
        return end + 1, units.OTHERS["mmhg"].after(one)
    if unit.one in units.SMALL_CHANGE:
        return _with_change(words, end, spoken, units.SMALL_CHANGE[unit.one])
    return end, spoken


def _is_repeated(words: Words, i: int) -> bool:
    """Whether a range names its unit twice: "5% to 10%" is "five to ten percent"."""
    end = i + 2
    while words[end] in NUMBER_WORDS or words[end] in ("point", "oh"):
        end += 1
    return end > i + 2 and bool(unit := _unit_named(words[i])) and unit == _unit_named(words[end])


def _unit_named(word: str) -> units.Unit | None:
    return units.ABBREVIATED.get(word.replace("percent", "%")) or units.BY_NAME.get(word)


def _with_change(words: Words, i: int, spoken: Words, change: units.Unit) -> Rewritten:
    """Take "and fifty cents", "fifty cents" and a bare "fifty" as one amount."""
    start = i + (words[i] == "and")
    value, end = parse_under_100(words, start)
    if value and words[end] in (*change, "p"):
        return end + 1, [*spoken, *say(value), *change.after(value == 1)]
    if (
        value >= 10
        and start == i
        and not (_is_measured(words, end) or words[end] in PERIODS or words[end] in NUMBER_WORDS)
    ):
        return end, [*spoken, *say(value), change.many]
    return i, spoken

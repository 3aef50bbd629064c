"""Whole numbers as English words, and back."""

from afterword.text.steps import Words, word_list

_SMALL = word_list("""
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen
""")
_TENS = word_list("twenty thirty forty fifty sixty seventy eighty ninety")
_IRREGULAR = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth"}
_IRREGULAR |= {"nine": "ninth", "twelve": "twelfth"}

DIGITS = {word: i for i, word in enumerate(_SMALL[:10])}
UNDER_100 = {word: i for i, word in enumerate(_SMALL)} | {word: 10 * i for i, word in enumerate(_TENS, 2)}
SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
COMMON_NUMBER_WORDS = (*UNDER_100, "hundred", "thousand")
NUMBER_WORDS = frozenset({*UNDER_100, "hundred", *SCALES})
MOST_DIGITS = 15


def is_number(word: str) -> bool:
    return word in NUMBER_WORDS or word[-1].isdigit()


def say(value: int) -> Words:
    """Return the one reading of a value. Those that may be years are read as years are."""
    if not 1100 <= value < 2100 or 2000 <= value < 2010:
        return say_in_full(value)
    century, year = divmod(value, 100)
    return [*say_in_full(century), *(say_two_digits(year) if year else ["hundred"])]


def say_in_full(value: int) -> Words:
    if value < 20:
        return [_SMALL[value]]
    if value < 100:
        return [_TENS[value // 10 - 2], *([_SMALL[value % 10]] if value % 10 else [])]
    name, size = (
        ("hundred", 100) if value < 1000 else list(SCALES.items())[min((len(str(value)) - 4) // 3, 3)]
    )
    return [*say_in_full(value // size), name, *(say_in_full(value % size) if value % size else [])]


def say_two_digits(value: int) -> Words:
    """As the end of a year or a time: "oh five"."""
    return ["oh"] * (value < 10) + say_in_full(value)


def say_digits(digits: str) -> Words:
    return [_SMALL[int(digit)] for digit in digits]


def ordinal(words: Words) -> Words:
    last = words[-1]
    return [*words[:-1], _IRREGULAR.get(last) or (last[:-1] + "ieth" if last[-1] == "y" else last + "th")]


def plural(words: Words) -> Words:
    last = words[-1]
    return [*words[:-1], last[:-1] + "ies" if last[-1] == "y" else last + ("es" if last[-1] == "x" else "s")]


ORDINALS = frozenset(ordinal([word])[0] for word in UNDER_100)


def parse(words: Words, i: int) -> tuple[int, int]:
    """Return the longest whole number that starts at `i`, and where it ends: at `i` if there is none."""
    total, end, last_scale = 0, i, 0
    while True:
        start = end + (last_scale > 0 and words[end] == "and")
        value, after = _parse_hundreds(words, start, first=not last_scale)
        scale = SCALES.get(words[after], 0)
        if after == start or (last_scale and (not value or value * (scale or 1) >= last_scale)):
            return total, end  # the second of "one thousand and two thousand" is a number of its own
        if not scale or not value:
            return total + value, after
        total, end, last_scale = total + value * scale, after + 1, scale


def _parse_hundreds(words: Words, i: int, first: bool) -> tuple[int, int]:
    value, end = parse_under_100(words, i)
    if first and words[i] == "a" and (words[i + 1] == "hundred" or words[i + 1] in SCALES):
        value, end = 1, i + 1
    if not value or words[end] != "hundred":
        return value, end
    start = end + 1 + (words[end + 1] == "and")
    rest, after = parse_under_100(words, start)
    if not rest or words[after] == "hundred":
        return value * 100, end + 1
    return value * 100 + rest, after


def parse_under_100(words: Words, i: int) -> tuple[int, int]:
    value = UNDER_100.get(words[i])
    if value is None:
        return 0, i
    if value >= 20 and (ones := DIGITS.get(words[i + 1])):
        return value + ones, i + 2
    return value, i + 1

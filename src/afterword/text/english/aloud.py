"""Text for a synthesizer, with its figures in words.

The normalizer's rules drop marks, which could turn "20/5 mg" into "twenty five milligrams". So they get one
figure at a time, and all that stands between figures is said or left as it is.
"""

import re

from afterword.text.english import as_spoken
from afterword.text.english.abbreviations import TITLES
from afterword.text.english.number_words import say, say_in_full
from afterword.text.english.units import ABBREVIATED
from afterword.text.english.written import MONTHS
from afterword.text.steps import pairs

_MONTH = "|".join(form for m in (*MONTHS, "sept") for form in (m.title(), rf"{m[:3].title()}(?:\.(?=\ \d))?"))
_DAY = r"(?:[12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?"
_NAMED_UNITS = "|".join(
    sorted((re.escape(unit) for unit in ABBREVIATED if unit[0].isalpha()), key=len, reverse=True)
)
_UNIT = rf"(?:%|°(?:[CF]\b)?|(?:(?i:{_NAMED_UNITS})|[glLm])(?![\w'’]))"
_AMOUNT = r"(?>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)*)"
_PHONE = rf"(?:\d{{1,3}}-){{1,2}}\d{{3}}-\d{{4}}|(?!\d\d0-[1-9]\d\d0)\d{{3}}-\d{{4}}(?!\ ?{_UNIT})"
_SCALE = r"(?:[kKmMbB]n?|\ (?:thousand|[mb]illion|trillion))\b"
_FIGURE = re.compile(
    rf"""(?x) (?<![\w.]) (?:
      (?P<date> (?:19|20)\d\d-(?:0[1-9]|1[0-2])-[0-3]\d
              | (?:{_MONTH})\ {_DAY} (?![.,:/-]\d|\ ?{_UNIT}) | {_DAY}\ (?:{_MONTH}) ) (?!\w)
    | (?P<phone> {_PHONE} ) (?!\w)
    | (?P<clock> (?:2[0-4]|[01]?\d)
        (?: (?:[:.][0-5]\d)? (?=\ ?(?i:[ap]\.?m)\b) | (?::[0-5]\d){{1,2}} (?!\d) ) )
      (?:\ ?(?P<half>[aApP])(?:[mM]\b|\.[mM]\b(?:\.(?=\ [^A-Z]|[,;:!?]))?))?
    | (?P<sign>(?<![^\s(])[-−])? (?P<currency>[$£€₹¥])?
      (?P<amount> (?:\d+\ )?[1-9]/[2-9](?![\d/]|\.\d) | (?:\d+\ ?)?[¼½¾⅓⅔] | {_AMOUNT} )
      (?: (?P<ending> (?:st|nd|rd|th|['’]?s)\b | (?(currency){_SCALE}|(?!)) )
        | (?P<unit>\ ?{_UNIT}) | (?!\w) )
      (?P<per> (?:/(?:{_UNIT}|day\b|week\b))* )
    )"""
)
_BEFORE_A_YEAR = re.compile(rf"(?:\b(?i:in|since|until|year|circa)|(?:{_MONTH})(?: {_DAY},?)?|\d/) ?$")
_SYMBOLS = pairs("""
    ≠ = is not; ≤ = at most; ≥ = at least; < = less than; > = greater than; ± = plus or minus
    ‰ = per thousand; ^ = to the power of; w/o = without; -ve = negative; +ve = positive
""") | {"!=": "is not", "<=": "at most", ">=": "at least"}
# The first two make sentences of headings and of the items in a list.
_REWRITES = [
    (re.compile(pattern), text)
    for pattern, text in (
        (r"(?<=\w)[^\S\n]*\n(?:[^\S\n]*\n|(?=[^\S\n]*(?:[-*•]|\d+[.)]) ))", ".\n"),
        (r"(?m)^[^\S\n]*[-*•] (?!\d)", ""),
        (r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}\b)|(?<=\d) (?=000\b)", ","),
        (r"\s+", " "),
        (r"(?<![\w.])\.(?=\d)", "0."),
        (r"\b(AB|[ABO])[-−](?=[.,;]| |$)", r"\1 negative"),
        (r"(?i)\b((?:dilut|ratio)\w* (?:of )?\d+):(?=\d)", r"\1 to "),
    )
]
_SYMBOL = re.compile(r"!=|[<>]=?(?= ?[\d$])|[≠≤≥±‰]|\^(?=-?\d)|\bw/o\b|(?<!\w)[-+]ve\b")
_TITLE = re.compile(r"\b(Mr|Mrs|Dr|Prof)\b\.?(?= [A-Z][a-z'’])")
_FEWEST_SHOUTED = 4  # words. Capitals tell a synthesizer to spell: "US" is not "us"


def read_aloud(text: str) -> str:
    if text.isupper() and len(re.findall(r"[^\W\d]{2,}", text)) >= _FEWEST_SHOUTED:
        text = text.lower()
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = _TITLE.sub(lambda title: TITLES[title[1].lower()].title(), text)
    text = _SYMBOL.sub(lambda symbol: f" {_SYMBOLS[symbol[0]]} ", text)
    figures, parts, done = list(_FIGURE.finditer(text)), [], 0
    readings = as_spoken("\n".join(map(_for_the_rules, figures))).replace("\1", " ").split("\n")
    for i, (figure, reading) in enumerate(zip(figures, readings, strict=False)):
        between = text[done : figure.start()]
        parts += [_joint(figures[i - 1], between, figure) if i else between, _finished(figure, reading)]
        done = figure.end()
    return re.sub(r" (?=[.,;:!?](?: |$))", "", " ".join("".join([*parts, text[done:]]).split()))


def _for_the_rules(figure: re.Match[str]) -> str:
    if figure["clock"]:
        return figure["clock"].replace(".", ":")
    if figure["date"] and (day_first := re.fullmatch(r"0?(\d+)\w* (\w+)\.?", figure[0])):
        return f"{day_first[2]} {day_first[1]}"
    return figure.string[figure.start() : figure.start("per")] if figure["amount"] else figure[0]


def _finished(figure: re.Match[str], reading: str) -> str:
    if figure["half"]:
        return f"{reading} {figure['half'].upper()}-M"
    for unit in (figure["per"] or "").split("/")[1:]:
        reading += " per " + as_spoken(f"1 {unit}").removeprefix("one ")
    digits = (figure["amount"] or "").replace(",", "").partition(".")[0]
    if len(digits) == 4 and digits.isdecimal() and not _is_year(figure):
        reading = reading.replace(" ".join(say(int(digits))), " ".join(say_in_full(int(digits))), 1)
    return reading


def _is_year(figure: re.Match[str]) -> bool:
    """The rules read all from 1100 to 2099 as years. A year that is read in full is at least not wrong."""
    if figure["ending"]:
        return not figure["currency"]
    before, after = (
        figure.string[max(0, figure.start() - 20) : figure.start()],
        figure.string[figure.end() : figure.end() + 16],
    )
    if not figure[0].isdecimal() or re.match(rf" ?(?:[-–/]|to) ?\d+ ?{_UNIT}", after):
        return False
    return bool(_BEFORE_A_YEAR.search(before)) or (int(figure[0]) >= 1900 and not re.match(" [a-z]", after))


def _joint(first: re.Match[str], between: str, second: re.Match[str]) -> str:
    """Say what stands between two figures, so that they are never heard as one."""
    mark = between.strip()
    low, high = (_value(each) for each in (first, second))
    if mark in ("-", "–", "—"):
        return " dash " if low >= high or re.match(r"0\d", second[0]) else " to "
    if mark == "/":
        if first["unit"]:
            return " per "
        if re.match(r"/\d", second.string[second.end() : second.end() + 2]) or first.string.endswith(
            "/", 0, first.start()
        ):
            return ", "  # a date
        return (
            " out of " if high in (10, 100) and low <= high else " over " if low > high >= 30 else " slash "
        )
    return {":": " to ", ",": " comma ", "": " ", " ": " " if first["unit"] or first["date"] else ", "}.get(
        between, between
    )


def _value(figure: re.Match[str]) -> float:
    """NaN unless it is a plain number."""
    plain = re.fullmatch(r"\d+(\.\d+)?", text := (figure["amount"] or "").replace(",", ""))
    return float(text if plain else "nan")

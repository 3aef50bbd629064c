"""Alternatives and optional words inside a text.

Files write them as `{ a / b c / @ }` and `(uh)`. In memory they are Unicode noncharacters, so braces and
brackets in plain text stay text.
"""

import re
from collections.abc import Iterable

OPEN, OR, CLOSE, OPTIONAL, END_OPTIONAL = MARKS = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4"
SKIPPED = "\ufdd5"  # stands opposite an optional word that was left out

MARK_OR_LINE_END = re.compile(f"([{MARKS}\n])")

_SYNTAX = re.compile(r"([{}/]|(?<![^\s{/])@(?![^\s}/]))")
_BRACKETED = re.compile(rf"(?<![^\s{MARKS}])\(([^\s(){MARKS}]+)\)(?![^\s{MARKS}])")


def has_marks(text: str) -> bool:
    return OPEN in text or OPTIONAL in text


def mark_alternatives(text: str) -> str:
    """Turn braces into marks. Raises ValueError if they do not pair."""
    if "{" not in text and "}" not in text and "@" not in text:
        return text
    parts, depth = _SYNTAX.split(text), 0
    for i in range(1, len(parts), 2):
        sign = parts[i]
        depth += (sign == "{") - (sign == "}")
        if depth < 0:
            raise ValueError("has a '}' with no '{' before it")
        if sign != "/" or depth:
            parts[i] = {"{": f" {OPEN} ", "}": f" {CLOSE} ", "/": f" {OR} ", "@": " "}[sign]
    if depth:
        raise ValueError("has a '{' that is never closed")
    return "".join(parts)


def mark_optional(text: str) -> str:
    return _BRACKETED.sub(rf"{OPTIONAL} \1 {END_OPTIONAL}", text) if "(" in text else text


def first_choices(words: Iterable[str]) -> list[str]:
    """Return the words along the first branch of every choice, optional ones included."""
    kept, depth, skipping_from = [], 0, 0
    for word in words:
        if word == OPEN:
            depth += 1
        elif word == OR:
            skipping_from = skipping_from or depth
        elif word == CLOSE and depth:
            skipping_from = 0 if skipping_from == depth else skipping_from
            depth -= 1
        elif not skipping_from and word not in MARKS:
            kept.append(word)
    return kept


def as_written(text: str) -> str:
    """Turn marks back into braces and brackets, with one space between words."""
    text = " ".join(text.split())
    if not has_marks(text):
        return text
    text = re.sub(f"(?<=[{OPEN}{OR}]) (?=[{OR}{CLOSE}])", " @ ", text)
    text = re.sub(
        f"{OPTIONAL}(.*?){END_OPTIONAL}", lambda m: " ".join(f"({word})" for word in m[1].split()), text
    )
    return " ".join(text.translate(str.maketrans(OPEN + OR + CLOSE, "{/}")).split())

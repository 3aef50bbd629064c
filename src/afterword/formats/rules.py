"""Users' own normalizers: rules in TOML, and NIST's GLM files."""

import re
import tomllib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from afterword.errors import InputError, some
from afterword.formats.files import PathLike, plain_suffix, read_text
from afterword.formats.scored.nist import marked
from afterword.text import basic, glm, markup
from afterword.text.normalizers import Normalizer, as_lines, built_in
from afterword.text.steps import Replacements, Step, Text, TextStep, WordStep, run

_FILE_KEYS: dict[str, type] = {"extends": str, "skip": list, "step": list}
_STEP_KEYS: dict[str, type] = {
    "name": str,
    "before": str,
    "replace": dict,
    "remove": list,
    "pattern": str,
    "with": str,
}
_GLM_RULE = re.compile(r"(.*?\S)\s*=>(.*?)(?:/([^/_]*)_+(.*))?")
_GLM_SECTION = re.compile(r'INPUT_DEPENDENT_APPLICATION\s*=\s*"(.*)"')
_GLM_SKIPS_UNMATCHED = re.compile(r"(?im)^[^*\n]*\*(?>.*?copy_no_hit).*['\"](f|no|false)['\"]")
_GLM_SIDES = (("ref", "stm", "trn", "txt"), ("hyp", "ctm", "trn", "txt"))


def load_normalizer(
    name: PathLike | None, language: str | None = None, optional_words: bool = True
) -> Normalizer:
    """Return a built-in normalizer, or the one in a .toml or .glm file."""
    suffix = plain_suffix(Path(name)) if name else ""
    if name and suffix == ".toml":
        return _read_toml(Path(name), language)
    if name and suffix == ".glm":
        return _read_glm(Path(name), optional_words)
    return built_in(None if name is None else str(name), language)


def _read_toml(path: Path, language: str | None) -> Normalizer:
    text = read_text(path)
    try:
        settings = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid TOML: {error}", path) from None
    _check(settings, _FILE_KEYS, "", path)
    try:
        steps = list(built_in(settings.get("extends"), language).steps)
    except InputError:
        raise InputError(
            f"extends {settings['extends']!r}, which is not a built-in normalizer", path
        ) from None
    for name in settings.get("skip", ()):
        del steps[_place_of(name, steps, path)]
    for number, own in enumerate(settings.get("step", ()), 1):
        _check(own, _STEP_KEYS, f"step {number} ", path)
        place = _place_of(own["before"], steps, path) if "before" in own else len(steps)
        steps.insert(place, _own_step(own, own.get("name", f"step {number}"), steps[:place], path))
    return Normalizer(path.name, tuple(steps))


def _check(table: Any, keys: dict[str, type], where: str, path: Path) -> None:
    if not isinstance(table, dict):
        raise InputError("each step must be a table under [[step]]", path)
    for key, value in table.items():
        if key not in keys:
            raise InputError(f"{where}has the unknown key {key!r}. Use: {', '.join(keys)}", path)
        inner = [] if key == "step" else value.values() if isinstance(value, dict) else value
        if not isinstance(value, keys[key]) or not all(isinstance(each, str) for each in inner):
            wanted = {"str": "a text", "list": "a list of texts", "dict": "a table of texts"}[
                keys[key].__name__
            ]
            raise InputError(f"{where}{key} must be {'under [[step]]' if key == 'step' else wanted}", path)


def _place_of(name: str, steps: list[Step], path: Path) -> int:
    names = [step.name for step in steps]
    if name not in names:
        raise InputError(f"names the step {name!r}, but the steps are {some(names, 20)}", path)
    return names.index(name)


def _own_step(own: dict[str, Any], name: str, earlier: list[Step], path: Path) -> Step:
    if ("pattern" in own) == ("replace" in own or "remove" in own):
        raise InputError(f"{name} needs either a pattern, or words to replace or remove", path)
    if "pattern" not in own:
        return _word_step(
            dict.fromkeys(own.get("remove", ()), "") | own.get("replace", {}), name, earlier, path
        )
    try:
        pattern, new = re.compile(own["pattern"]), own.get("with", "")
        pattern.sub(new, "")
    except (re.error, IndexError, OverflowError, RecursionError, ValueError) as error:
        raise InputError(f"{name} has a faulty pattern or replacement: {error}", path) from None
    return _pattern_step(name, pattern, new)


def _pattern_step(name: str, pattern: re.Pattern[str], new: str | Callable[[re.Match[str]], str]) -> Step:
    def substitute(line: str) -> str:
        return pattern.sub(new, " ".join(line.split())).replace("\n", " ")

    return TextStep(name, lambda lines: "\n".join(map(substitute, lines.split("\n"))))


def _word_step(table: dict[str, str], name: str, earlier: list[Step], path: Path) -> Step:
    """The words get the earlier steps too, so they can be written as they stand in the transcripts."""
    # A replacement may be part of a quantity, as "ml" for "cc" is, so numbers are read again after it.
    numbers = [step for step in earlier if step.name == "numbers" and isinstance(step, WordStep)]
    olds = _prepared(table, earlier)
    news = _prepared(table.values(), [step for step in earlier if step not in numbers])
    signed = (
        old[-1:] in "#+-" and old[-1:] not in left and len(left) < 3
        for old, left in zip(table, olds, strict=True)
    )
    lost = [
        old for old, left, bare in zip(table, olds, signed, strict=True) if bare or not left
    ]  # "A-" is not "a"
    if lost:
        cause = f"{name} can never match {some(lost)}: earlier steps remove what marks it"
        raise InputError(f'{cause}. Give it a place such as before = "tags"', path)
    prepared = dict(zip(olds, news, strict=True))
    if not any(step.name in ("punctuation", "whisper") for step in earlier):  # so words may touch marks
        words = "|".join(map(re.escape, sorted(prepared, key=len, reverse=True))) or "(?!)"
        return _pattern_step(name, re.compile(rf"(?<!\w)(?:{words})(?!\w)"), lambda match: prepared[match[0]])
    replace = Replacements(prepared)

    def apply(text: Text) -> None:
        replace(text)
        for step in numbers:
            step.apply(text)

    return WordStep(name, apply)


def _prepared(texts: Collection[str], steps: list[Step]) -> list[str]:
    return [" ".join(line.split()) for line in run(steps, as_lines(list(texts))).split("\n")][: len(texts)]


def _read_glm(path: Path, optional_words: bool) -> Normalizer:
    text = basic.compose(read_text(path))
    comment = text.split(None, 1)[0] if re.match(r"\s*[;#%/]+\s", text) else ";;"
    sides: tuple[list[glm.Rule], list[glm.Rule]] = ([], [])
    applies = [True, True]
    for number, whole in enumerate(text.split("\n"), 1):
        line = whole.partition(comment)[0].strip().lower()
        if section := _GLM_SECTION.search(whole):
            named = set(re.findall(r"[a-z]+", section[1].lower()))
            applies = [not named or not named.isdisjoint(side) for side in _GLM_SIDES]
        if not line or (line.startswith("*") and "=>" not in line):
            continue
        old, new, before, after = (
            map(_unquoted, match.groups()) if (match := _GLM_RULE.fullmatch(line)) else [""] * 4
        )
        if not old:
            raise InputError("is not a rule such as: OLD => NEW / [ ] __ [ ]", path, number)
        new = marked(markup.mark_optional(new) if optional_words else new, path, number)
        for rules, wanted in zip(sides, applies, strict=True):
            rules += [glm.Rule(old, new, before, after)] * wanted
    copy = not _GLM_SKIPS_UNMATCHED.search(text)
    ours, theirs = (
        (basic.UNICODE, basic.CASE, TextStep("glm", glm.Rewriter(rules, copy))) for rules in sides
    )
    return Normalizer(path.name, ours, theirs)


def _unquoted(field: str | None) -> str:
    field = (field or "").strip()
    return field[1:-1] if len(field) > 1 and field[0] + field[-1] in ("[]", "''", '""') else field

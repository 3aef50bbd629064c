"""Which languages a model knows, and the code for the one that a user names."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

import huggingface_hub
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from afterword.downloads import hub_file
from afterword.errors import InputError, warn
from afterword.models import DEFAULT_MODEL
from afterword.text.normalizers import is_english
from afterword.text.steps import word_set

LATIN_SCRIPT = word_set("cs da de en es et fi fr hr hu it lt lv mt nl pl pt ro sk sl sv")

# Kept here so that the default model is checked offline too.
_KNOWN = {DEFAULT_MODEL: [*LATIN_SCRIPT, "bg", "el", "ru", "uk"]}
_OTHER_CODES = {"nb": "no", "iw": "he", "jv": "jw", "fil": "tl", "cmn": "zh"}
_UNKNOWN = ("auto", "und", "unknown", "mul")


def code_of(language: str) -> str:
    """Turn `de`, `de-AT` or `German` into `de`."""
    name = language.strip().lower()
    code = "en" if is_english(name) else TO_LANGUAGE_CODE.get(name) or re.split("[-_]", name)[0]
    return _OTHER_CODES.get(code, code)


class Languages:
    def __init__(self, model: str, known: Sequence[str] | None) -> None:
        """`known` is given by a model that is told its language. For others, the model's card says."""
        self._model, self._known = model, known or _KNOWN.get(model)
        self._certain = self._known is not None

    def code(self, language: str | None, utterance: str | None = None) -> str | None:
        """Return the code of a language that the user, or else an utterance's row, names."""
        if not language or (code := code_of(language)) in _UNKNOWN:
            return None
        if self._known is None:
            self._known = _stated_languages(self._model)
        # A card's two-letter codes cannot tell whether the model knows "deu".
        if code in self._known or not (self._certain or (self._known and len(code) == 2)):
            return code
        known = " ".join(sorted(self._known))
        if utterance is None or self._certain:
            of = "" if utterance is None else f", which the utterance {utterance!r} is in"
            other = "" if len(self._known) > 90 else ", or another model, such as openai/whisper-small"
            raise InputError(
                f"has no language {language!r}{of}. Use one of the codes {known}{other}", self._model
            )
        # A mixed manifest may be meant to show how the model fares, and cards can be incomplete.
        warn(f"The card of {self._model} lists {known}, and some utterances are in {language!r}.")
        self._known = [*self._known, code]
        return code


def _stated_languages(model: str) -> Sequence[str]:
    """Return the languages on a model's card, or none if it does not list them all in two-letter codes."""
    with contextlib.suppress(Exception):  # no card, no network and bad YAML all raise their own kinds
        path = Path(model, "README.md") if Path(model).is_dir() else hub_file(model, "README.md")
        listed = (huggingface_hub.metadata_load(path) or {})["language"]
        codes = [code_of(each) for each in ([listed] if isinstance(listed, str) else listed)]
        if all(len(code) == 2 for code in codes):
            return codes
    return ()

"""Whisper's own normalizer, faults and all, for matching published figures."""

import functools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from afterword.downloads import hub
from afterword.errors import AfterwordError, needs_extra
from afterword.text.steps import TextStep

# Every Whisper model ships the same table of spellings. The revision is pinned so that scores never drift.
_SPELLINGS = {
    "repo_id": "openai/whisper-tiny",
    "filename": "normalizer.json",
    "revision": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
}


@functools.cache
def original(english: bool) -> Callable[[str], str]:
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")  # it needs no torch, so none is missed
    with needs_extra("whisper"):
        from transformers.models.whisper.english_normalizer import BasicTextNormalizer, EnglishTextNormalizer
    normalize: Callable[[str], str] = (
        EnglishTextNormalizer(_spellings()) if english else BasicTextNormalizer()
    )
    return normalize


def whisper_step(english: bool) -> TextStep:
    normalize = original(english)
    return TextStep("whisper", lambda lines: "\n".join(map(functools.cache(normalize), lines.split("\n"))))


def _spellings() -> Any:
    try:
        return json.loads(Path(hub().hf_hub_download(**_SPELLINGS)).read_bytes())
    except OSError as error:
        raise AfterwordError(
            f"the whisper normalizer needs {_SPELLINGS['filename']} from the model {_SPELLINGS['repo_id']}, "
            f"which could not be downloaded ({type(error).__name__}). Connect once, or use english"
        ) from None

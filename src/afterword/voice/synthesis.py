"""`speak`: text to audio."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from afterword.audio import Samples
from afterword.errors import InputError, needs_extra, some
from afterword.formats.files import PathLike, check_output
from afterword.models import DEFAULT_VOICE
from afterword.text.english.aloud import read_aloud
from afterword.threads import thread_count

if TYPE_CHECKING:
    from afterword.models.piper import Voice

MAX_CHARACTERS = 100_000  # in one clip: about two hours
SLOWEST, FASTEST = 0.5, 2.0

_MARGIN_SECONDS = 0.2  # of silence at each end: recognizers miss a word that starts on the first sample


@dataclass(frozen=True)
class Speech:
    spoken: str  # the text as it was read
    samples: Samples
    rate: int

    @property
    def duration(self) -> float:
        return len(self.samples) / self.rate


def speak(
    text: str, output: PathLike | None = None, *, voice: str = DEFAULT_VOICE, speed: float = 1.0
) -> Speech:
    """Say a text. `voice` is a Piper voice's hub name or .onnx file."""
    check_text(text)
    check_speed(speed)
    with needs_extra("speak"):
        from afterword.audio.writing import check_audio_name, write_audio
        from afterword.models.piper import Voice

    if output is not None:
        check_audio_name(Path(output))
        check_output(Path(output), ())
    speech = say(Voice(voice, thread_count(None)), text, speed)
    if output is not None:
        write_audio([speech.samples], speech.rate, Path(output))
    return speech


def say(voice: "Voice", text: str, speed: float) -> Speech:
    spoken = spoken_form(text, voice.language)
    margin = np.zeros(round(_MARGIN_SECONDS * voice.rate), np.float32)
    if not (parts := list(voice.say(spoken, speed))):
        raise InputError(f"finds nothing to say in {some([text])}", voice.name)
    return Speech(spoken, np.concatenate([margin, *parts, margin]), voice.rate)


def spoken_form(text: str, language: str) -> str:
    """Other languages are left to the synthesizer's own rules."""
    return read_aloud(text) if language == "en" else " ".join(text.split())


def check_text(text: str, path: Path | None = None, line: int | None = None) -> None:
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"the text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,} a clip", path, line
        )
    if not has_words(text):
        raise InputError("the text has no words to say", path, line)


def has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def check_speed(speed: float) -> None:
    if not SLOWEST <= speed <= FASTEST:
        raise InputError(f"a speed must be from {SLOWEST} to {FASTEST:g}, not {speed:g}")

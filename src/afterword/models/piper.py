"""Piper's voices. The piper-tts package is under the GPL, so it is an extra of its own, used here only."""

import json
import os
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import platformdirs

from afterword.audio import Samples
from afterword.downloads import hub_file
from afterword.errors import InputError, needs_extra, some
from afterword.formats.files import read_text
from afterword.text.prose import sentences_of

with needs_extra("speak"):
    import onnxruntime
    import piper_tts

REPOSITORY = "rhasspy/piper-voices"

_HUB_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")
_MOST_CHARACTERS = 500  # said in one breath: memory grows with the square of it
_PEAK = 0.7  # leaves room for noise and resampling
_BETWEEN_SENTENCES_SECONDS = 0.3


class Voice:
    def __init__(self, name: str, threads: int) -> None:
        """`name` is a hub name or an .onnx file, with `:SPEAKER` to choose among a voice's speakers."""
        source, _, speaker = (
            (name, "", "") if ":" not in name or os.path.exists(name) else name.rpartition(":")
        )
        self.files = _files(source)
        self.name = self.files[0].stem + (speaker and f":{speaker}")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        text = read_text(self.files[1])
        try:
            stated = json.loads(text)
            config = piper_tts.PiperConfig.from_dict(stated)
            session = onnxruntime.InferenceSession(self.files[0], options, ["CPUExecutionProvider"])
            self.language: str = re.split(
                "[-_]", stated.get("language", {}).get("code", config.espeak_voice)
            )[0]
        except Exception as error:  # the runtime raises its own kinds
            raise InputError(f"is not a Piper voice ({str(error).splitlines()[0]})", source) from None
        speakers = {str(i): i for i in range(config.num_speakers)} | dict(config.speaker_id_map)
        if speaker and speaker not in speakers:
            raise InputError(f"has no speaker {speaker!r}. It has {some(list(speakers))}", source)
        self._speaker = speakers.get(speaker) if config.num_speakers > 1 else None
        # Left alone, Piper puts what some languages need into the working folder.
        self._piper = piper_tts.PiperVoice(
            session, config, download_dir=platformdirs.user_cache_path("afterword")
        )
        self.rate: int = config.sample_rate

    def say(self, text: str, speed: float = 1.0, variety: float = 1.0) -> Iterator[Samples]:
        """Yield sentences and the pauses between them. `variety` scales the chance in tone and timing."""
        usual = self._piper.config
        settings = piper_tts.SynthesisConfig(
            self._speaker,
            usual.length_scale / speed,
            usual.noise_scale * variety,
            usual.noise_w_scale * variety,
        )
        text = re.sub(r"\[(?=\[)", "[ ", text)  # or Piper takes what follows for phonemes
        sentences = (each for part in _breaths(text) for each in self._piper.synthesize(part, settings))
        try:
            for i, sentence in enumerate(sentences):
                if i:
                    yield np.zeros(round(_BETWEEN_SENTENCES_SECONDS * self.rate), np.float32)
                yield _PEAK * sentence.audio_float_array
        except ImportError as error:
            raise InputError(f"needs a further package for its language: {error}", self.name) from None


def _breaths(text: str) -> Iterator[str]:
    for sentence in sentences_of(text) if len(text) > _MOST_CHARACTERS else [text]:
        yield from textwrap.wrap(sentence, _MOST_CHARACTERS, break_on_hyphens=False)


def _files(name: str) -> tuple[Path, Path]:
    if name.lower().endswith(".onnx"):
        if not os.path.isfile(name):
            raise InputError("does not exist", name)
        return Path(name), Path(f"{name}.json")
    if not (parts := _HUB_NAME.fullmatch(name)):
        cause = f"is not a voice. Give a name from {REPOSITORY}, such as en_US-john-medium, or an .onnx file"
        raise InputError(cause, name)
    locale, language, speaker, quality = parts.groups()
    stem = f"{language}/{locale}/{speaker}/{quality}/{name}.onnx"
    try:
        return hub_file(REPOSITORY, stem), hub_file(REPOSITORY, f"{stem}.json")
    except Exception as error:  # no such file and no network raise their own kinds
        cause = f"cannot be fetched from {REPOSITORY}. Check the name and the network"
        raise InputError(f"{cause} ({type(error).__name__})", name) from None

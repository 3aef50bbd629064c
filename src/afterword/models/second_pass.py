"""An attention model that says how likely given texts are for a stretch of audio."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.audio import Samples
from afterword.audio.conditions import samples_of
from afterword.audio.pauses import LONGEST_SECONDS
from afterword.errors import InputError, warn
from afterword.models.encodings import EncoderModel
from afterword.models.families import load_model
from afterword.models.languages import Languages
from afterword.models.stepping import AttentionStepper
from afterword.records import Chunk, Utterance

_LEAST_LOGP = -30.0  # a model bars some tokens outright, such as brackets
_USUAL_LIST = 8


class Question(NamedTuple):
    audio: Utterance
    texts: Sequence[str]
    samples: Samples | None = None  # if the audio is in no file


class SecondPass:
    def __init__(self, name: str, device: str = "auto") -> None:
        model = load_model(name, device)
        if not isinstance(model, EncoderModel) or model.transduction:
            raise InputError("cannot be a second pass, which takes an attention model such as Whisper", name)
        self._model, self.name, self.rate = model, name, model.rate
        self.languages = Languages(name, getattr(model, "languages", None))
        self.batch_size = model.batch_size(_USUAL_LIST)

    def score(self, questions: Sequence[Question], language: str | None = None) -> list[NDArray[np.float64]]:
        """Return each text's log-probability, for one batch. Those of audio that is too long are all 0."""
        scores, heard = [np.zeros(len(each.texts)) for each in questions], {}
        for i, (audio, texts, samples) in enumerate(questions):
            spelled = [tuple(self._model.tokens_of(text)) for text in texts]
            samples = self._read(audio) if samples is None else samples
            if len(samples) > LONGEST_SECONDS * self.rate or max(map(len, spelled)) > self._model.most_tokens(
                ""
            ):
                warn(f"{audio.id!r} is too long for {self.name}, which hears {LONGEST_SECONDS} s at a time.")
                continue
            (frames,) = self._model.frames_of([samples])
            code = (
                self.languages.code(language) if language else self.languages.code(audio.language, audio.id)
            )
            heard[i] = (
                Chunk(audio, frames, True, language=code or self._model.detect_language(frames, None)),
                spelled,
            )
        if heard:
            for i, found in zip(heard, self._forced(*zip(*heard.values(), strict=True)), strict=True):
                scores[i] = found
        return scores

    def _read(self, audio: Utterance) -> Samples:
        if audio.audio is None:
            raise InputError(
                f"the utterance {audio.id!r} has no audio for a second pass. Add an 'audio' column"
            )
        longest = (audio.start or 0) + LONGEST_SECONDS + 1
        return np.concatenate(
            list(samples_of(replace(audio, end=min(audio.end or longest, longest)), self.rate))
        )

    def _forced(
        self, chunks: Sequence[Chunk], lists: Sequence[Sequence[tuple[int, ...]]]
    ) -> list[NDArray[np.float64]]:
        """Step the decoder along all texts at once. Those that begin alike share its states."""
        stepper, end, sizes = self._model.begin(chunks, ""), self._model.end, list(map(len, lists))
        assert isinstance(stepper, AttentionStepper)
        texts = [tokens for each in lists for tokens in each]
        table = np.full((len(texts), 1 + max(map(len, texts))), end)
        for row, tokens in zip(table, texts, strict=True):
            row[: len(tokens)] = tokens
        totals, live = np.zeros(len(texts)), np.arange(len(texts))
        prefixes, known = np.repeat(np.arange(len(lists)), sizes), len(lists)
        for column in table.T:
            tokens = column[live]
            totals[live] += np.maximum(stepper.score(prefixes, tokens[:, None])[:, 0], _LEAST_LOGP)
            if not len(live := live[tokens != end]):
                break
            steps = np.stack([prefixes, tokens])[:, tokens != end]
            (parents, following), places = np.unique(steps, axis=1, return_inverse=True)
            stepper.extend(parents, following)
            prefixes, known = known + places.ravel(), known + len(parents)
        return np.split(totals, np.cumsum(sizes)[:-1])

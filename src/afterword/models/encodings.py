"""Transducers and attention models: what their adapters share, and running their encoders over recordings."""

import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from afterword.audio import Samples
from afterword.audio.pauses import LONGEST_SECONDS, stretches
from afterword.errors import InputError
from afterword.models.batching import Piece, pools, run_batched
from afterword.models.pretrained import Pretrained, plain_tokens
from afterword.models.vad import speech_probabilities
from afterword.records import Chunk, Utterance
from afterword.search.protocols import Proposals, Stepper, Transduction


class EncoderModel(Pretrained, abc.ABC):
    """Meets `LabelModel`."""

    network: Any
    tokenizer: Any
    labels: list[str]
    end: int
    rate: int
    frame_seconds: float
    transduction: Transduction | None = None
    can_pad = True

    @abc.abstractmethod
    def encode(self, clips: Sequence[Samples]) -> list[torch.Tensor]:
        """Return each clip's [frames, width]. Unless `can_pad`, the clips are of one length."""

    @abc.abstractmethod
    def begin(self, chunks: Sequence[Chunk], prompt: str) -> Stepper: ...

    def batch_size(self, beam: int) -> int:
        return max(1, (320 if self.device.type == "cuda" else 40) // beam)

    def most_tokens(self, prompt: str) -> int:
        if prompt:
            raise InputError("takes no prompt: only Whisper does. Give the words as phrases", self.name)
        return 0

    def tokens_of(self, text: str) -> list[int]:
        """Spell a text as the model would write it."""
        return list(plain_tokens(self.tokenizer, text))

    def longest_seconds(self, language: str | None, prompt: str) -> int:
        """The most speech whose transcript is sure to fit."""
        return LONGEST_SECONDS

    def detect_language(self, frames: NDArray[Any], before: str | None) -> str | None:
        """Only a model that must be told the language needs to."""
        return None

    def listen(
        self,
        utterances: Iterable[Utterance],
        on_audio: Callable[[float], None],
        language_of: Callable[[Utterance], str | None],
        prompt: str = "",
    ) -> Iterator[Chunk]:
        """Yield every utterance's chunks, in order. `on_audio` is told the seconds that a batch covered."""
        rate, language = self.rate, None  # of the utterance's last speech
        for pool in pools(utterances, rate, lambda blocks: stretches(blocks, rate, speech_probabilities)):
            results = run_batched(pool, self.frames_of, rate, self.device.type, self.can_pad, on_audio)
            for i, piece in enumerate(pool):
                frames = results.pop(i, None)
                if frames is not None:
                    language = language_of(piece.utterance) or self.detect_language(frames, language)
                if piece.audio.samples.size > (longest := self.longest_seconds(language, prompt)) * rate:
                    yield from self._in_parts(piece, language, longest)
                else:
                    yield self._chunk(piece, frames, language)
                language = None if piece.audio.final else language

    def states_of(self, frames: NDArray[Any] | None) -> torch.Tensor:
        return torch.from_numpy(frames).view(self.dtype).to(self.device, non_blocking=True)

    def _in_parts(self, piece: Piece, language: str | None, seconds: int) -> Iterator[Chunk]:
        whole = piece.audio
        for part in stretches([whole.samples], self.rate, speech_probabilities, seconds):
            placed = part._replace(start=whole.start + part.start, final=whole.final and part.final)
            frames = self.frames_of([part.samples])[0] if len(part.samples) else None
            yield self._chunk(piece._replace(audio=placed), frames, language)

    def _chunk(self, piece: Piece, frames: NDArray[Any] | None, language: str | None) -> Chunk:
        utterance, (samples, speech, start, _, final), error = piece
        if frames is None and not error:
            frames = np.zeros((0, 0), np.uint8)
        times = (utterance.start or 0) + start / self.rate, len(samples) / self.rate
        return Chunk(utterance, frames, final, error, *times, speech.tolist(), language)

    def frames_of(self, clips: list[Samples]) -> list[NDArray[Any]]:
        with torch.inference_mode():
            return list(map(self.as_frames, self.encode(clips)))

    def as_frames(self, states: torch.Tensor) -> NDArray[Any]:
        """NumPy has no bfloat16, so chunks hold the bytes."""
        return states.detach().to("cpu", self.dtype).contiguous().view(torch.uint8).numpy().copy()


def proposals_of(logps: torch.Tensor, count: int, durations: torch.Tensor | None = None) -> Proposals:
    """Bring the best of each row to the host, in one transfer."""
    if count == 1:
        best, tokens = logps.max(1, keepdim=True)  # of equals the first, as greedy decoding takes
    else:
        best, tokens = logps.topk(count)
    packed = (
        torch.cat([tokens.float(), best, best[:, :0] if durations is None else durations], 1).cpu().numpy()
    )
    if np.isnan(packed).any():
        raise InputError("the model's output holds NaN. Its weights may be damaged")
    return Proposals(packed[:, :count].astype(np.int64), packed[:, count : 2 * count], packed[:, 2 * count :])

"""A small classifier for one phrase, and the file that stores it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np
import torch

from afterword.audio import Samples
from afterword.audio.conditions import samples_of
from afterword.errors import InputError
from afterword.formats.files import PathLike
from afterword.formats.stored import packed, save_json, stored_json, unpacked
from afterword.models.sound_features import BLOCK, ENCODER, FRAME, RATE, WIDTH, SoundFeatures
from afterword.records import Spot, Utterance
from afterword.voice.wake.detectors import Searched

FORMAT_VERSION = 1

_CHANNELS, _KERNEL = 48, 5
_SOFTNESS = 4  # the network's logits run to 15, and their sigmoids would all print as 1
_LATE_SECONDS = 0.08  # from a phrase's end to its peak
_STEADY = 2.5  # in power between a block's frames: 4 dB
_BLOCKS_AT_ONCE = 32  # of a file


class Network(torch.nn.Sequential):
    """Causal convolutions, from [batch, frames, WIDTH] to the logit that the phrase has just ended."""

    def __init__(self, seconds: float) -> None:
        dilations = (1, 2, 4) if seconds <= 1.1 else (1, 2, 4, 8)
        layers = [torch.nn.Conv1d(WIDTH, _CHANNELS, 1), torch.nn.ReLU()]
        for dilation in dilations:
            layers += [
                torch.nn.ConstantPad1d(((_KERNEL - 1) * dilation, 0), 0),
                torch.nn.Conv1d(_CHANNELS, _CHANNELS, _KERNEL, dilation=dilation),
                torch.nn.ReLU(),
            ]
        super().__init__(*layers, torch.nn.Conv1d(_CHANNELS, 1, 1))
        self.reach = (_KERNEL - 1) * sum(dilations)  # frames before this one that it hears
        self.mean: torch.Tensor = torch.nn.Buffer(torch.zeros(WIDTH))
        self.deviation: torch.Tensor = torch.nn.Buffer(torch.ones(WIDTH))

    def forward(self, features: torch.Tensor, dropout: float = 0) -> torch.Tensor:
        x = torch.nn.functional.dropout((features.float() - self.mean) / self.deviation, dropout)
        logits: torch.Tensor = super().forward(x.mT)[:, 0]  # type: ignore[no-untyped-call]
        return logits


class WakeClassifier:
    rate, threshold, floor = RATE, 0.7, 0.1

    def __init__(self, phrase: str, seconds: float, network: Network, features: SoundFeatures) -> None:
        """`seconds` is how long the phrase usually takes."""
        self.phrase, self.seconds, self.network, self.features = phrase, seconds, network, features

    def save(self, path: PathLike) -> None:
        weights = {name: packed(values.numpy()) for name, values in self.network.state_dict().items()}
        encoder = {"encoder": ENCODER, "encoder_checksum": self.features.checksum}
        save_json(
            {"phrase": self.phrase, "seconds": self.seconds, **encoder, "weights": weights},
            FORMAT_VERSION,
            path,
        )

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with stored_json(path, FORMAT_VERSION, "a wake-word classifier", "wake-train") as stored:
            phrase = str(stored["phrase"])
            seconds = float(stored["seconds"])
            if not 0 < seconds < 60:
                raise ValueError(f"a phrase of {seconds} seconds")
            checksum = stored["encoder_checksum"]
            network = Network(seconds)
            for name, values in network.state_dict().items():
                values.copy_(torch.from_numpy(unpacked(stored["weights"][name]).reshape(values.shape)))
        features = SoundFeatures()
        if checksum != features.checksum:
            raise InputError(
                f"was trained on other weights than {ENCODER} has here. Train it again", Path(path)
            )
        return cls(phrase, seconds, network, features)

    def listen(self, least: float) -> "_Stream":
        return _Stream(self, least)

    def search(
        self, utterances: Iterable[Utterance], least: float, on_audio: Callable[[float], None]
    ) -> Iterator[Searched]:
        for utterance in utterances:
            stream, found, seconds = _Stream(self, least, _BLOCKS_AT_ONCE), [], 0.0
            try:
                for block in samples_of(utterance, RATE):
                    found += stream.feed(block)
                    seconds += len(block) / RATE
                    on_audio(len(block) / RATE)
            except InputError as error:
                yield Searched(utterance, [], seconds, str(error))
            else:
                yield Searched(utterance, found + stream.finish(), seconds, None)


class _Stream:
    def __init__(self, classifier: WakeClassifier, least: float, blocks: int = 1) -> None:
        self._classifier, self._least, self._blocks = classifier, least, blocks
        self._held, self._before, self._done = np.zeros(0, np.float32), torch.zeros(0, WIDTH), 0
        self._steady = False  # the last block was

    def feed(self, samples: Samples) -> list[Spot]:
        self._held = np.append(self._held, samples)
        return self._hear() if len(self._held) >= self._blocks * BLOCK else []

    def finish(self) -> list[Spot]:
        """A phrase is known a little after its end, so silence follows."""
        seconds, more = (self._done + len(self._held)) / RATE, 6 * FRAME
        self._held = np.pad(self._held, (0, more + -(len(self._held) + more) % BLOCK))
        return [each._replace(end=min(each.end, seconds)) for each in self._hear() if each.start < seconds]

    def _hear(self) -> list[Spot]:
        """Return each block's best spot. In steady sound, such as a quiet room's, the encoder rests."""
        samples, self._held = np.split(self._held, [len(self._held) // BLOCK * BLOCK])
        blocks, first = samples.reshape(-1, BLOCK), self._done
        power = np.diff(blocks.reshape(len(blocks), -1, FRAME)).var(2)  # of the changes, so without rumble
        steady = np.append(self._steady, power.max(1) <= _STEADY * power.min(1))
        self._steady, self._done = steady[-1], self._done + len(samples)
        heard = np.flatnonzero(~(steady[1:] & steady[:-1]))  # a phrase may end just before a steady block
        if not len(heard):
            return []
        classifier = self._classifier
        with torch.inference_mode(), _one_thread() if self._blocks == 1 else contextlib.nullcontext():
            frames = torch.cat([self._before, classifier.features(blocks[heard].ravel())])
            logits = classifier.network(frames[None])[0, len(self._before) :]
            scores, places = (logits / _SOFTNESS).sigmoid().view(-1, BLOCK // FRAME).max(1)
        self._before = frames[-classifier.network.reach :]
        ends = (first + heard * BLOCK + (places.numpy() + 1) * FRAME) / RATE - _LATE_SECONDS
        return [
            Spot(max(0, end - classifier.seconds), end, score)
            for end, score in zip(ends.tolist(), scores.tolist(), strict=True)
            if score >= self._least and end > 0
        ]


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """More threads would spend longer waiting for a block than one takes to hear it."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)

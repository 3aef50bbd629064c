"""Fitting the classifier's network to scenes of the phrase and of everything else."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch

from afterword.audio import Samples
from afterword.models.sound_features import BLOCK, FRAME, RATE, WIDTH, SoundFeatures
from afterword.progress import Progress
from afterword.voice.wake.classifier import Network, WakeClassifier
from afterword.voice.wake.scenes import scene

SCENES, STEPS = 600, 800  # of the phrase; of the optimizer

_KEPT_SECONDS = 1_200  # of the negatives' samples, to mix into scenes
_POSITIVES, _NEGATIVES, _HARD = 12, 12, 8  # in a batch
_HARDEST, _MINING_STEPS = 100, 100
# From the phrase's end: where it must fire, and up to where it must not.
_PEAK_FRAMES, _EARLY_FRAMES = (-1, 4), -6


class Lessons:
    def __init__(self, negatives: Iterable[Samples], random: np.random.Generator) -> None:
        self._features, self._random, self._speech = SoundFeatures(), random, list[Samples]()
        self._heard, self.negative_seconds = list[torch.Tensor](), 0.0
        for i, samples in enumerate(negatives):
            self._heard.append(self._features(np.pad(samples, (0, -len(samples) % BLOCK))).half())
            self.negative_seconds += len(samples) / RATE
            if self.negative_seconds < _KEPT_SECONDS:
                self._speech.append(samples)
            elif (place := random.integers(i + 1)) < len(self._speech):  # an even sample of them all
                self._speech[place] = samples

    def fit(
        self, phrase: str, kinds: Sequence[Sequence[Samples]], unlike: Sequence[Samples], progress: Progress
    ) -> WakeClassifier:
        """Each of `kinds`, recorded and synthetic, gets an equal share of the scenes."""
        random = self._random
        sayings = [kind[i % len(kind)] for kind in kinds for i in range(SCENES // len(kinds))]
        seconds = round(float(np.median(list(map(len, sayings)))) / RATE, 2)
        length = BLOCK * (3 if seconds <= 1.1 else 4)
        others = [*unlike, *unlike, *(self._some_speech() for _ in range(SCENES * 2 // 3))]
        # The same voice and microphone, saying no such thing.
        for clip in (sayings[i] for i in random.integers(len(sayings), size=SCENES // 10)):
            others += [clip[::-1], clip[: len(clip) // 2], clip[len(clip) // 2 :]]
        others += [np.zeros(FRAME, np.float32)] * (SCENES // 20)
        progress.begin_counting("Mixing in rooms and noise", len(sayings) + len(others), "clip")
        positives, ends = self._scenes(sayings, length, unlike, progress)
        heard, frames = torch.cat(self._heard), length // FRAME
        negatives = torch.cat(
            [
                self._scenes(others, length, unlike, progress)[0],
                heard[: len(heard) // frames * frames].view(-1, frames, WIDTH),
            ]
        )
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            network = Network(seconds)
            network.deviation[:], network.mean[:] = torch.std_mean(
                heard[:: 1 + len(heard) // 20_000].float(), 0
            )
            network.deviation.clamp_(1e-3)
            _optimize(network, positives, ends, negatives, progress)
        return WakeClassifier(phrase, seconds, network, self._features)

    def _some_speech(self) -> Samples:
        samples = self._speech[self._random.integers(len(self._speech))]
        size = int(self._random.integers(RATE // 2, 2 * RATE))
        return samples[self._random.integers(max(1, len(samples) - size)) :][:size]

    def _scenes(
        self, clips: Sequence[Samples], length: int, unlike: Sequence[Samples], progress: Progress
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return [clips, frames, WIDTH], and the frame at which each clip ends."""
        speech, features, ends = [*self._speech, *unlike], [], []
        for clip in clips:
            samples, end = scene(clip, length, RATE, speech, self._random)
            features.append(self._features(samples).half())
            ends.append(end // FRAME)
            progress.advance(1)
        return torch.stack(features), torch.tensor(ends)


def _optimize(
    network: Network, positives: torch.Tensor, ends: torch.Tensor, negatives: torch.Tensor, progress: Progress
) -> None:
    """Only a scene's highest logit counts, as only that one wakes anything."""
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=STEPS)
    hard, softplus = torch.arange(len(negatives)), torch.nn.functional.softplus
    progress.begin_counting("Training", STEPS, "step")
    for step in range(1, STEPS + 1):
        if step % _MINING_STEPS == 0:
            with torch.no_grad():
                peaks = torch.cat([network(batch).amax(1) for batch in torch.split(negatives, 128)])
            hard = peaks.topk(min(_HARDEST, len(peaks))).indices
        rows = torch.randint(len(positives), (_POSITIVES,))
        others = torch.cat(
            [torch.randint(len(negatives), (_NEGATIVES,)), hard[torch.randint(len(hard), (_HARD,))]]
        )
        said, unsaid = network(torch.cat([positives[rows], negatives[others]]), 0.2).split(
            [len(rows), len(others)]
        )
        after = torch.arange(said.shape[1]) - ends[rows, None]
        peak = said.masked_fill((after < _PEAK_FRAMES[0]) | (after > _PEAK_FRAMES[1]), -99).amax(1)
        early = said.masked_fill(after > _EARLY_FRAMES, -99).amax(1)
        loss = softplus(-peak).mean() + softplus(unsaid.amax(1)).mean() + softplus(early).mean() / 2
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()
        progress.advance(1)

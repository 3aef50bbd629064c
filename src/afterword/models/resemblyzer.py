"""Resemblyzer's speaker encoder. Only its weights are read, as importing it starts stale packages."""

import hashlib
import importlib.metadata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from afterword.audio import Samples
from afterword.errors import InputError
from afterword.models import RESEMBLYZER
from afterword.models.devices import best_dtype, choose_device
from afterword.models.speakers import Vectors
from afterword.threads import slices

_FRAME, _HOP, _BANDS, _WIDTH, _LAYERS = 400, 160, 40, 256, 3
_LEVEL = 0.05  # RMS. The features are not logs, so the level matters as much as the voice
_BATCH = {"cpu": 128, "cuda": 2048}
_ROUND_FRAMES = 23  # padding to a multiple of this keeps the shapes few; a full window has 161

_CHECKPOINT_SHA256 = "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"
# Where each run of tensors starts in that file, by the start of their names.
_OFFSETS = {"linear.bias": 6_699, "linear.weight": 7_731, "lstm.weight": 269_883, "lstm.bias": 5_676_603}


class Resemblyzer:
    name, rate, window_seconds = RESEMBLYZER, 16_000, 1.6

    def __init__(self, device: str = "auto", dtype: torch.dtype | None = None) -> None:
        self._device = choose_device(device)
        self._dtype = dtype or best_dtype(self._device)
        self._network = torch.nn.ModuleDict(
            {
                "lstm": torch.nn.LSTM(_BANDS, _WIDTH, _LAYERS, batch_first=True),
                "linear": torch.nn.Linear(_WIDTH, _WIDTH),
            }
        )
        _fill(self._network)
        self._network.to(self._device, self._dtype).eval()
        self._filters = torch.from_numpy(_mel_filters(self.rate)).to(self._device)
        self._window = torch.hann_window(_FRAME, device=self._device)

    def embed(self, clips: Sequence[Samples]) -> Vectors:
        vectors = np.zeros((len(clips), _WIDTH), np.float32)
        size = _BATCH.get(self._device.type, _BATCH["cpu"])
        order = np.argsort([-len(clip) for clip in clips], kind="stable")
        for rows in (order[part] for part in slices(len(clips), size)):
            vectors[rows] = self._embed_batch([clips[i] for i in rows])
        return vectors

    @torch.inference_mode()
    def _embed_batch(self, clips: Sequence[Samples]) -> Vectors:
        frames = [max(1, len(clip) // _HOP) for clip in clips]
        longest = frames[0] + -frames[0] % _ROUND_FRAMES
        padded = np.zeros((len(clips), longest * _HOP + _FRAME), np.float32)
        for row, clip in zip(padded, clips, strict=True):
            row[_FRAME // 2 :][: len(clip)] = (clip - clip.mean()) * (_LEVEL / max(float(clip.std()), 1e-6))
        framed = torch.from_numpy(padded).to(self._device).unfold(1, _FRAME, _HOP)[:, :longest]
        spectra = (torch.view_as_real(torch.fft.rfft(part * self._window)) for part in torch.split(framed, 8))
        mel = torch.cat([spectrum.square_().flatten(2) @ self._filters for spectrum in spectra])
        states = self._network["lstm"](mel.to(self._dtype))[0]
        last = states[torch.arange(len(clips)), torch.tensor(frames) - 1]
        vectors: Vectors = self._network["linear"](last).relu().float().cpu().numpy()
        return vectors


def _fill(network: torch.nn.Module) -> None:
    """The checkpoint's format is too old for torch to load safely, so its floats are read where they lie."""
    path = Path(str(importlib.metadata.distribution(RESEMBLYZER).locate_file("resemblyzer/pretrained.pt")))
    if hashlib.sha256(data := path.read_bytes()).hexdigest() != _CHECKPOINT_SHA256:
        raise InputError("is not Resemblyzer 0.1.4's. Run: pip install --no-deps resemblyzer==0.1.4", path)
    for start, offset in _OFFSETS.items():
        for weights in (each for name, each in network.state_dict().items() if name.startswith(start)):
            floats = np.frombuffer(data, "<f4", weights.numel(), offset)
            weights.copy_(torch.from_numpy(floats.astype(np.float32)).view(weights.shape))
            offset += floats.nbytes


def _mel_filters(rate: int) -> Vectors:
    """Slaney's triangles of equal area, with each row twice: for a bin's real and imaginary parts."""
    per_mel = np.log(6.4) / 27  # the scale is linear up to 15 mels, which is 1 kHz
    mels = np.linspace(0, 15 + np.log(rate / 2000) / per_mel, _BANDS + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * per_mel))
    hertz = np.fft.rfftfreq(_FRAME, 1 / rate)
    triangles = [
        np.interp(hertz, edges[i : i + 3], [0, 2 / np.ptp(edges[i : i + 3]), 0]) for i in range(_BANDS)
    ]
    return np.array(triangles, np.float32).T.repeat(2, axis=0)

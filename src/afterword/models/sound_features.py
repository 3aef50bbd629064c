"""Cheap features for a wake-word classifier: whisper-tiny's encoder, on short blocks.

Each block is heard alone, so a stream costs one pass and needs no state.
"""

import zlib

import torch
import transformers

from afterword.audio import Samples
from afterword.models.pretrained import Pretrained
from afterword.models.speedups import pack_linears

ENCODER, RATE, WIDTH = "openai/whisper-tiny", 16_000, 384
FRAME, BLOCK = 640, 15_360  # in samples: 40 ms and 0.96 s

_QUIETEST, _RANGE, _PEAK = -3, 7, 1.5  # in log10 of power. A block's peak is moved to that of usual speech


class SoundFeatures(Pretrained):
    def __init__(self, device: str = "cpu") -> None:
        super().__init__(ENCODER, device, None)
        encoder = self._load_network(transformers.AutoModelForSpeechSeq2Seq, torch.float32).model.encoder
        self.checksum = zlib.crc32(encoder.conv1.weight.cpu().numpy().tobytes())
        self._encoder = encoder.to(self.dtype)
        pack_linears(encoder)
        extractor = self._load(transformers.AutoFeatureExtractor)
        self._filters = torch.from_numpy(extractor.mel_filters).float().to(self.device)
        self._window, self._hop = torch.hann_window(extractor.n_fft, device=self.device), extractor.hop_length

    @torch.no_grad()
    def __call__(self, samples: Samples) -> torch.Tensor:
        """Return [frames, WIDTH] for whole blocks."""
        blocks = torch.from_numpy(samples).view(-1, BLOCK).to(self.device)
        return torch.cat([self._encode(batch) for batch in torch.split(blocks, 16)])

    def _encode(self, blocks: torch.Tensor) -> torch.Tensor:
        spectra = torch.stft(blocks, len(self._window), self._hop, window=self._window, return_complex=True)
        mel = (
            (self._filters.T @ (spectra.real.square() + spectra.imag.square())[..., :-1]).clamp(1e-10).log10()
        )
        mel = (mel - mel.amax((1, 2), keepdim=True).clamp(_QUIETEST)).clamp(-_RANGE) + _PEAK
        encoder, gelu = self._encoder, torch.nn.functional.gelu
        x = gelu(encoder.conv2(gelu(encoder.conv1((mel / 4 + 1).to(self.dtype))))).mT.contiguous()
        x = x + encoder.embed_positions.weight[: x.shape[1]]
        for layer in encoder.layers:
            x = layer(x, None)
        return torch.nn.functional.layer_norm(x.float(), (WIDTH,)).view(-1, 2, WIDTH).mean(1)

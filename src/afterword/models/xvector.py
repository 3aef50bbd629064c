"""Any transformers speaker model with an x-vector head, such as microsoft/wavlm-base-plus-sv."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers

from afterword.audio import Samples
from afterword.grouping import rows_by
from afterword.models.pretrained import Pretrained
from afterword.models.speakers import Vectors
from afterword.threads import slices

_BATCH_SECONDS = 60
_SHORTEST_SECONDS = 0.5  # the head's convolutions need some frames, and its deviation two more


class XVector(Pretrained):
    window_seconds = 8.0

    def __init__(self, name: str, device: str = "auto", dtype: torch.dtype | None = None) -> None:
        super().__init__(name, device, dtype)
        self._network = self._load_network(transformers.AutoModelForAudioXVector)
        self._features = self._load(transformers.AutoFeatureExtractor)
        self.rate = int(self._features.sampling_rate)

    @torch.inference_mode()
    def embed(self, clips: Sequence[Samples]) -> Vectors:
        """Only clips of one length share a batch, since padding changes most of these models' output."""
        clips = [np.resize(clip, max(len(clip), round(_SHORTEST_SECONDS * self.rate))) for clip in clips]
        vectors = np.zeros((len(clips), self._network.config.xvector_output_dim), np.float32)
        for length, rows in rows_by(map(len, clips)).items():
            size = max(1, _BATCH_SECONDS * self.rate // length)
            for batch in (rows[part] for part in slices(len(rows), size)):
                inputs = self._features(
                    [clips[i] for i in batch], sampling_rate=self.rate, return_tensors="pt"
                )
                found = self._network(inputs[self._network.main_input_name].to(self.device, self.dtype))
                vectors[batch] = found.embeddings.float().cpu().numpy()
        return vectors

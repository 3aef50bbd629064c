"""wav2vec 2.0's own task, through transformers: telling a masked frame's code from those of other frames."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from transformers.models.wav2vec2.modeling_wav2vec2 import _compute_mask_indices, _sample_negative_indices

from afterword.audio import Samples
from afterword.errors import InputError, some
from afterword.models.devices import choose_device
from afterword.models.pretrained import load, load_weights
from afterword.progress import Progress
from afterword.records import Utterance
from afterword.training.clips import read_clips
from afterword.training.loop import seeded
from afterword.training.objectives import Loss

_MODEL_TYPES = ("wav2vec2", "wav2vec2-conformer")
_MASKED, _SPAN = 0.65, 10  # as in Baevski et al. 2020; a config's own are for fine-tuning


class Contrastive:
    """Clips go through one by one, since padding changes the output of a model that has no mask for it."""

    def __init__(self, name: str, device: str) -> None:
        self.device, config = choose_device(device), load(transformers.AutoConfig, name)
        if config.model_type not in _MODEL_TYPES:
            raise InputError(f"is a {config.model_type} model. Contrastive training is for wav2vec 2.0", name)
        network, missing = load_weights(transformers.AutoModelForPreTraining, name, torch.float32)
        if missing or not hasattr(network.base_model, "masked_spec_embed"):
            lacking = some(missing or ["masked_spec_embed"], 2)
            raise InputError(
                f"lacks the weights {lacking}. Use a checkpoint from pretraining, not a CTC model", name
            )
        network.config.apply_spec_augment = True  # else the masks that it is given are ignored
        self.network = network.to(self.device).eval().requires_grad_(False)
        self._features = load(transformers.AutoFeatureExtractor, name)
        self._rate = int(self._features.sampling_rate)

    def losses(self, utterances: Sequence[Utterance]) -> Iterator[Loss]:
        clips = read_clips(utterances, self._rate)
        masks = list(map(self._mask, clips))
        for clip, mask in zip(clips, masks, strict=True):
            loss = self._loss(clip, mask)
            yield Loss(loss / sum(int(each.sum()) for each in masks), loss.item(), int(mask.sum()))

    def measure(self, utterances: Sequence[Utterance], progress: Progress) -> NDArray[np.float64]:
        """Return each one's loss and masked frames, as [2, utterances]. The masks are the same every time."""
        rows = []
        progress.begin_counting("Measuring the loss", len(utterances), "piece")
        for i, utterance in enumerate(utterances):
            with seeded(i), torch.no_grad():
                rows += [loss[1:] for loss in self.losses([utterance])]
            progress.advance(1)
        return np.array(rows, np.float64).T

    def _mask(self, clip: Samples) -> NDArray[np.bool_]:
        frames = int(self.network._get_feat_extract_output_lengths(len(clip)))
        mask: NDArray[np.bool_] = _compute_mask_indices((1, frames), _MASKED, _SPAN, min_masks=2)
        return mask

    def _loss(self, clip: Samples, mask: NDArray[np.bool_]) -> torch.Tensor:
        """The codebook is frozen, so the targets cannot collapse and the diversity loss is a constant."""
        others = _sample_negative_indices(mask.shape, self.network.config.num_negatives, mask)
        loss: torch.Tensor = self.network(
            self._features(clip, sampling_rate=self._rate, return_tensors="pt").input_values.to(self.device),
            mask_time_indices=torch.from_numpy(mask).to(self.device),
            sampled_negative_indices=torch.from_numpy(others).to(self.device),
        ).contrastive_loss
        return loss

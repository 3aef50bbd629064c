"""Which of a network's weights are trained, through adapters or directly."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import peft
import torch

from afterword.models.speedups import unshare_positions
from afterword.training.options import TrainingOptions

Snapshot: TypeAlias = Mapping[str, torch.Tensor]

HEAD = "lm_head"

_ENCODER = re.compile(r"(^|\.)(encoder|encoder_projector|audio_tower|multi_modal_projector)(\.|$)")
# Front ends are costly to train and gain little. The rest make the targets of contrastive training.
_FIXED = re.compile(
    r"feature_extractor|feature_projection\.layer_norm|subsampling|relative_k_proj|quantizer|project_q"
)


class TrainedWeights:
    """Changes the network in place."""

    def __init__(self, network: Any, options: TrainingOptions, encoder: bool, new_head: bool) -> None:
        self._network, self._adapted = network, None
        self.encoder, self.new_head = encoder, new_head
        if hasattr(network, "freeze_feature_encoder"):  # else gradients still go through it
            network.freeze_feature_encoder()
        if network.config.model_type.startswith("parakeet"):  # a few steps cannot teach it to miss layers
            network.encoder.layerdrop = 0.0
        output = network.get_output_embeddings() if network.can_generate() else None  # tied to the input's
        chosen = {
            name: module
            for name, module in network.named_modules()
            if not (_FIXED.search(name) or module is output or isinstance(module, torch.nn.Embedding))
            and (encoder or not _ENCODER.search(name))
            and not (new_head and name == HEAD)
        }
        if options.full:
            for module in chosen.values():
                for weights in module.parameters(recurse=False):
                    weights.requires_grad_(True)
        else:
            linears = [name for name, module in chosen.items() if isinstance(module, torch.nn.Linear)]
            targets = "|".join(map(re.escape, linears))  # a list would match by suffix too
            config = peft.LoraConfig(r=options.rank, lora_alpha=options.rank, target_modules=targets)
            self._adapted = peft.LoraModel(network, config, "default")
        if new_head:
            network.get_submodule(HEAD).requires_grad_(True)
        self.named: dict[str, torch.Tensor] = {
            name: weights for name, weights in network.named_parameters() if weights.requires_grad
        }

    def snapshot(self) -> Snapshot:
        return {name: weights.detach().to("cpu", copy=True) for name, weights in self.named.items()}

    def restore(self, snapshot: Snapshot) -> None:
        with torch.no_grad():
            for name, weights in self.named.items():
                weights.copy_(snapshot[name])

    def use_dropout(self, on: bool) -> None:
        """A step's few clips must not move running statistics, and frozen parts must stay repeatable."""
        for name, module in self._network.named_modules():
            frozen = "quantizer" in name or (not self.encoder and _ENCODER.search(name))
            module.training = on and not frozen and not isinstance(module, torch.nn.BatchNorm1d)

    def merged(self) -> Any:
        """Return the network as transformers knows it. It cannot be trained further."""
        network = self._adapted.merge_and_unload() if self._adapted else self._network
        unshare_positions(network)
        return network

"""An instruction-tuned causal LM that answers conversations."""

from collections.abc import Mapping, Sequence

import torch

from afterword.errors import InputError
from afterword.models.causal_lm import CausalModel
from afterword.models.pretrained import quiet


class ChatLM(CausalModel):
    batch_size = 8

    def __init__(self, name: str, device: str = "auto", dtype: torch.dtype | None = None) -> None:
        super().__init__(name, device, dtype)
        if not self.tokenizer.chat_template:
            raise InputError("has no chat template. Correction needs an instruction-tuned model", name)
        self.network = self._load_causal()
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self._controls = sorted(
            self.tokenizer.get_added_vocab().keys() | set(self.tokenizer.all_special_tokens)
        )

    def replies(self, conversations: Sequence[Sequence[Mapping[str, str]]], most_tokens: int) -> list[str]:
        """Answer greedily. A conversation that is too long for the model gets no answer."""
        prompts = [
            self.tokenizer.apply_chat_template(
                [{**turn, "content": self._as_text(turn["content"])} for turn in turns],
                add_generation_prompt=True,
                tokenize=False,
            )
            for turns in conversations
        ]
        encoded = self.tokenizer(prompts, add_special_tokens=False, verbose=False).input_ids
        room = (
            getattr(self.network.config.get_text_config(), "max_position_embeddings", 1 << 20) - most_tokens
        )
        if not (fitting := [tokens for tokens in encoded if len(tokens) <= room]):
            return [""] * len(encoded)
        with quiet(), torch.inference_mode():
            inputs = self.tokenizer.pad({"input_ids": fitting}, padding_side="left", return_tensors="pt")
            output = self.network.generate(
                **inputs.to(self.device),
                max_new_tokens=most_tokens,
                do_sample=False,
                repetition_penalty=1.0,  # the answer is mostly a copy
                pad_token_id=self.tokenizer.pad_token_id,
            )
        answers = iter(
            self.tokenizer.batch_decode(output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        )
        return [next(answers) if len(tokens) <= room else "" for tokens in encoded]

    def _as_text(self, content: str) -> str:
        """Break up whatever the tokenizer would take for a control token, such as the end of a turn."""
        for control in self._controls:
            if len(control.strip()) > 1:
                content = content.replace(control, f"{control[0]} {control[1:]}")
        return content

"""A causal neural LM that scores whole texts, each shared prefix once.

Texts are sorted, so that each shares its longest prefix with the one before, and packed into one row as a
tree. The attention mask lets a token see its ancestors only.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from rapidfuzz.distance import Prefix

from afterword.models.causal_lm import CausalModel
from afterword.models.pretrained import plain_tokens
from afterword.progress import Progress

_ROW_NODES = {"cpu": 512, "cuda": 2048}
_LONGEST_CONTEXT = 1024  # tokens; a longer text is read in windows that overlap by half


class _Window(NamedTuple):
    tokens: tuple[int, ...]  # each but the first is predicted
    known: int  # predictions that an earlier window has made


class _Row(NamedTuple):
    windows: list[_Window]
    paths: list[list[int]]  # each window's nodes
    tokens: list[int]  # by node


class TextLM(CausalModel):
    def __init__(self, name: str, device: str = "auto", dtype: torch.dtype | None = None) -> None:
        super().__init__(name, device, dtype)
        self.network = self._load_causal()
        config = self.network.config.get_text_config()
        limits = (getattr(config, key, None) for key in ("max_position_embeddings", "sliding_window"))
        self._context = min([_LONGEST_CONTEXT, *filter(None, limits)])
        self._row_nodes = min(_ROW_NODES.get(self.device.type, _ROW_NODES["cpu"]), self._context)
        self.shares_prefixes = self._follows_a_tree()

    def score(self, texts: Sequence[str], progress: Progress | None = None) -> NDArray[np.float64]:
        """Return each text's natural log-probability, from the start of a document to its last token."""
        progress = progress or Progress()
        encoded = plain_tokens(self.tokenizer, list(texts)) if texts else []
        cut = [list(self._windows((self.bos, *tokens))) for tokens in encoded]
        distinct = sorted({window for windows in cut for window in windows})
        progress.begin_counting(f"Scoring with {self.name}", len(distinct))
        scores: dict[_Window, float] = {}
        for row in _rows(distinct, self._row_nodes if self.shares_prefixes else 0):
            scores.update(zip(row.windows, self._run(row), strict=True))
            progress.advance(len(row.windows))
        return np.array([sum(map(scores.__getitem__, windows)) for windows in cut], np.float64)

    def _windows(self, tokens: tuple[int, ...]) -> Iterator[_Window]:
        step = max(1, self._context // 2)
        first = done = 0
        while done < len(tokens) - 1:
            yield _Window(tokens[first : first + self._context + 1], done - first)
            first, done = first + step, first + self._context

    def _run(self, row: _Row) -> list[float]:
        inputs = {"input_ids": self.tensor(np.array([row.tokens]))}
        if len(row.paths) > 1:
            seen, depths = np.zeros((len(row.tokens),) * 2, np.bool_), np.zeros(len(row.tokens), np.int64)
            for path in row.paths:
                seen[np.ix_(path, path)], depths[path] = np.tri(len(path), dtype=np.bool_), range(len(path))
            hidden = torch.from_numpy(~seen).to(self.device, self.dtype) * torch.finfo(self.dtype).min
            inputs |= {"attention_mask": hidden[None, None], "position_ids": self.tensor(depths[None])}
        pairs = list(zip(row.windows, row.paths, strict=True))
        nodes = self.tensor(np.concatenate([path[window.known :] for window, path in pairs]))
        wanted = self.tensor(np.concatenate([window.tokens[window.known + 1 :] for window, _ in pairs]))
        with torch.inference_mode():
            logits = self.network(**inputs, use_cache=False).logits[0].float()
            # In place, since a copy of the logits would add a tenth to the time.
            chosen = logits.sub_(logits.amax(1, keepdim=True))[nodes, wanted]
            logps = (chosen - logits.exp_().sum(1).log_()[nodes]).cpu().numpy()
        starts = np.cumsum([0, *(len(path) - window.known for window, path in pairs)])[:-1]
        totals: list[float] = np.add.reduceat(logps.astype(np.float64), starts).tolist()
        return totals

    def _follows_a_tree(self) -> bool:
        """Recurrent models, and those that take positions from the mask, do not."""
        vocabulary = len(self.tokenizer)
        branches = [[1, 2, 3, 1, 2, 3, 1, 2], [1, 3, 0, 2, 1], [2, 1, 1]]
        probes = [_Window((self.bos, *(97 * i % vocabulary for i in each)), 0) for each in branches]
        alone = [self._run(row)[0] for row in _rows(probes, 0)]
        try:
            together = self._run(next(_rows(probes, _LONGEST_CONTEXT)))
        except (AssertionError, IndexError, RuntimeError, TypeError, ValueError):
            return False
        return np.allclose(alone, together, 1e-4 if self.dtype == torch.float32 else 2e-2)


def _rows(windows: Sequence[_Window], most_nodes: int) -> Iterator[_Row]:
    """Pack sorted windows into trees. One that is too long for a row has its own."""
    row = _Row([], [], [])
    for window in windows:
        read = window.tokens[:-1]
        shared = Prefix.similarity(read, row.windows[-1].tokens[:-1]) if row.windows else 0
        if row.windows and len(row.tokens) + len(read) - shared > most_nodes:
            yield row
            row, shared = _Row([], [], []), 0
        new = range(len(row.tokens), len(row.tokens) + len(read) - shared)
        row.paths.append([*(row.paths[-1][:shared] if shared else ()), *new])
        row.windows.append(window)
        row.tokens.extend(read[shared:])
    if row.windows:
        yield row

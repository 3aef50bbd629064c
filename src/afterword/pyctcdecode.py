"""pyctcdecode's interface on Afterword's search, so that a program changes one import."""

import json
import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from afterword.errors import InputError
from afterword.formats.files import PathLike, read_text, writing
from afterword.formats.nbest import MAX_NBEST
from afterword.formats.tables import parse_json
from afterword.fusion.phrase_forms import texts_of
from afterword.fusion.weights import Weights
from afterword.lm import files
from afterword.lm.model import NgramModel
from afterword.lm.vocabulary import LN10
from afterword.records import Hypothesis
from afterword.search.decoder import CTCDecoder
from afterword.search.pruning import Pruning

_HOTWORD_WEIGHT = 10.0  # pyctcdecode's default, which stands for Afterword's
_PHRASE_MARGIN = 5.0  # beyond that for other tokens
_ATTRIBUTES = ("alpha", "beta", "unk_score_offset", "score_boundary")

WordFrames = list[tuple[str, tuple[int, int]]]
Beam = tuple[str, WordFrames, float, float]  # an OutputBeam without its state


class OutputBeam(NamedTuple):
    text: str
    last_lm_state: None
    text_frames: WordFrames
    logit_score: float
    lm_score: float  # the total


@dataclass(frozen=True)
class Alphabet:
    labels: list[str]  # spelled as pyctcdecode's files have them: the blank is ""
    is_bpe: bool

    @classmethod
    def build_alphabet(cls, labels: Iterable[str]) -> Self:
        labels = ["" if re.fullmatch(r"[<\[]pad[>\]]", label, re.I) else label for label in labels]
        if "" not in labels:
            labels = ["" if label == "_" else label for label in labels] if "_" in labels else [*labels, ""]
        is_bpe = any(label.startswith(("▁", "##")) for label in labels)
        if any(label.startswith("##") for label in labels):
            labels = [_as_sentence_piece(label) for label in labels]
        elif not is_bpe and " " not in labels:
            labels = [" " if label == "|" else label for label in labels]
        unknown = "▁⁇▁" if is_bpe else "⁇"
        return cls([unknown if re.fullmatch(r"[<\[]unk[>\]]", x, re.I) else x for x in labels], is_bpe)


class LanguageModel:
    """`kenlm_model` is a path, an `NgramModel`, or a `kenlm.Model`, whose file is opened again."""

    def __init__(
        self,
        kenlm_model: Any,
        unigrams: Collection[str] | None = None,
        alpha: float = 0.5,
        beta: float = 1.5,
        unk_score_offset: float = -10.0,
        score_boundary: bool = True,
    ) -> None:
        self.unigrams = None if unigrams is None else list(unigrams)
        self.alpha, self.beta, self.unk_score_offset = alpha, beta, unk_score_offset
        self.score_boundary = score_boundary
        if not isinstance(kenlm_model, NgramModel):
            kenlm_model = NgramModel.load(
                os.fsdecode(getattr(kenlm_model, "path", kenlm_model)), self.unigrams
            )
        self.model: NgramModel = kenlm_model
        self.order = self.model.order


class BeamSearchDecoderCTC:
    def __init__(self, alphabet: Alphabet, language_model: LanguageModel | None = None) -> None:
        self._alphabet, self._language_model = alphabet, language_model
        self._decoder = self._build()

    def _build(self) -> CTCDecoder:
        labels, lm = self._alphabet.labels, self._language_model
        if "" not in labels:
            raise InputError('the alphabet has no blank, which is the label ""')
        model = None if lm is None else lm.model.limited_to(lm.unigrams) if lm.unigrams else lm.model
        return CTCDecoder(
            labels, labels.index(""), model, sentences=not lm or lm.score_boundary, frame_seconds=1
        )

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        lm_score_boundary: bool | None = None,
    ) -> None:
        if lm := self._language_model:
            rebuild = lm_score_boundary not in (None, lm.score_boundary)
            for name, value in zip(
                _ATTRIBUTES, (alpha, beta, unk_score_offset, lm_score_boundary), strict=True
            ):
                setattr(lm, name, getattr(lm, name) if value is None else value)
            self._decoder = self._build() if rebuild else self._decoder

    def decode(
        self,
        logits: Any,
        beam_width: int = 100,
        beam_prune_logp: float = -10.0,
        token_min_logp: float = -5.0,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _HOTWORD_WEIGHT,
        lm_start_state: None = None,
    ) -> str:
        return self.decode_batch(
            None, [logits], beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight
        )[0]

    def decode_batch(
        self,
        pool: Any,
        logits_list: Iterable[Any],
        beam_width: int = 100,
        beam_prune_logp: float = -10.0,
        token_min_logp: float = -5.0,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _HOTWORD_WEIGHT,
    ) -> list[str]:
        """The work is done on threads, so `pool` is not used."""
        settings = beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight
        return [best.text for best in self._search(logits_list, 1, *settings)]

    def decode_beams(
        self,
        logits: Any,
        beam_width: int = 100,
        beam_prune_logp: float = -10.0,
        token_min_logp: float = -5.0,
        prune_history: bool = False,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _HOTWORD_WEIGHT,
        lm_start_state: None = None,
    ) -> list[OutputBeam]:
        settings = beam_width, beam_prune_logp, token_min_logp, prune_history, hotwords, hotword_weight
        return [
            OutputBeam(beam[0], None, *beam[1:])
            for beam in self.decode_beams_batch(None, [logits], *settings)[0]
        ]

    def decode_beams_batch(
        self,
        pool: Any,
        logits_list: Iterable[Any],
        beam_width: int = 100,
        beam_prune_logp: float = -10.0,
        token_min_logp: float = -5.0,
        prune_history: bool = False,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _HOTWORD_WEIGHT,
    ) -> list[list[Beam]]:
        settings = beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight
        found = self._search(logits_list, min(beam_width, MAX_NBEST), *settings)
        return [_beams(best, best.scores.total + beam_prune_logp) for best in found]

    def _search(
        self,
        batch: Iterable[Any],
        nbest: int,
        beam: int,
        beam_prune_logp: float,
        token_min_logp: float,
        hotwords: Iterable[str] | None,
        hotword_weight: float,
    ) -> list[Hypothesis]:
        weights = Weights(bias=(self._decoder.weights.bias or 0) * hotword_weight / _HOTWORD_WEIGHT)
        if lm := self._language_model:
            unknown = lm.alpha * lm.unk_score_offset * LN10
            weights = replace(
                weights, lm=lm.alpha, length=lm.beta, unknown_word=unknown, unknown_character=0.0
            )
        pruning = Pruning(beam, -beam_prune_logp, -token_min_logp, _PHRASE_MARGIN - token_min_logp)
        # In lower case, so that they never change the case that the labels write.
        batch, phrases = list(batch), [text.lower() for text in texts_of(hotwords)]
        return self._decoder.with_weights(weights, pruning).decode_batch(
            batch, [phrases] * len(batch), nbest=nbest
        )

    @classmethod
    def load_from_dir(cls, filepath: PathLike, unigram_encoding: str | None = None) -> Self:
        """Files are read as UTF-8."""
        folder = Path(filepath)
        alphabet = Alphabet(**_read_object(folder / files.ALPHABET, {"labels": list, "is_bpe": bool}))
        if not all(isinstance(label, str) for label in alphabet.labels):
            raise InputError("labels must be texts", folder / files.ALPHABET)
        if not (held := folder / files.LM_FOLDER).is_dir():
            return cls(alphabet)
        kinds = dict(zip(_ATTRIBUTES, [int | float] * 3 + [bool], strict=True))
        attributes, listed = _read_object(held / files.ATTRIBUTES, kinds), held / files.UNIGRAMS
        unigrams = read_text(listed).split() if listed.is_file() else None
        return cls(alphabet, LanguageModel(files.locate(held), unigrams, **attributes))

    @classmethod
    def load_from_hf_hub(cls, model_id: str, cache_dir: str | None = None, **kwargs: Any) -> Self:
        return cls.load_from_dir(files.download(model_id, cache_dir=cache_dir, **kwargs))

    def save_to_dir(self, filepath: PathLike) -> None:
        folder, lm = Path(filepath), self._language_model
        texts = {files.ALPHABET: json.dumps(vars(self._alphabet))}
        if lm:
            if (held := folder / files.LM_FOLDER).exists():
                raise InputError("exists already. Choose a new folder", held)
            if len(binary := lm.model.automaton.kenlm.data):
                with writing(held / "lm.bin", private=True) as copy:
                    copy.write(binary.data)
            else:
                lm.model.save(held / "lm.arpa")
            attributes = {name: getattr(lm, name) for name in _ATTRIBUTES}
            texts[f"{files.LM_FOLDER}/{files.ATTRIBUTES}"] = json.dumps(attributes, default=float)
            texts[f"{files.LM_FOLDER}/{files.UNIGRAMS}"] = "\n".join(lm.unigrams or lm.model.words[3:]) + "\n"
        for name, text in texts.items():
            with writing(folder / name, private=True) as file:
                file.write(text.encode())

    def cleanup(self) -> None:
        """There is nothing to free: a decoder holds its own model."""

    @classmethod
    def clear_class_models(cls) -> None:
        """Likewise."""


def build_ctcdecoder(
    labels: Sequence[str],
    kenlm_model_path: PathLike | None = None,
    unigrams: Collection[str] | None = None,
    alpha: float = 0.5,
    beta: float = 1.5,
    unk_score_offset: float = -10.0,
    lm_score_boundary: bool = True,
) -> BeamSearchDecoderCTC:
    lm = None
    if kenlm_model_path is not None:
        lm = LanguageModel(kenlm_model_path, unigrams, alpha, beta, unk_score_offset, lm_score_boundary)
    return BeamSearchDecoderCTC(Alphabet.build_alphabet(labels), lm)


def _as_sentence_piece(label: str) -> str:
    stays = label in ("", "▁") or files.is_tag(label)
    return label[2:] if label.startswith("##") else label if stays else "▁" + label


def _beams(best: Hypothesis, least: float) -> list[Beam]:
    return [
        (
            each.text,
            [(word, (int(start), int(end))) for word, start, end, _ in each.words],
            each.scores.acoustic,
            each.scores.total,
        )
        for each in (best, *best.alternatives)
        if each.scores.total >= least
    ]


def _read_object(path: Path, kinds: dict[str, Any]) -> dict[str, Any]:
    stored = parse_json(read_text(path), path)
    if not (
        isinstance(stored, dict) and all(isinstance(stored.get(key), kind) for key, kind in kinds.items())
    ):
        raise InputError(f"must be a JSON object with {', '.join(kinds)}", path)
    return {key: stored[key] for key in kinds}

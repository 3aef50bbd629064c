"""Recipe folders: a model's name, with the LM, phrases and weights that adapt it."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from afterword.confidence.calibration import Calibration
from afterword.formats.files import check_replaceable, writing, writing_folder
from afterword.formats.phrase_file import read_phrases
from afterword.formats.stored import save_json, stored_json
from afterword.fusion.phrase_forms import Table
from afterword.fusion.weights import Weights
from afterword.lm.model import NgramModel
from afterword.records import Phrase
from afterword.rescoring.rescorer import Stage
from afterword.search.pruning import Pruning

FORMAT_VERSION = 4

_SETTINGS, _LM, _SOURCE_LM, _PHRASES = "recipe.json", "lm.ngram", "source.ngram", "phrases.jsonl"
_VOCABULARY, _CALIBRATION = "vocabulary.jsonl", "calibration.json"
_STAGE_LMS = {"lm": "rescoring.ngram", "source_lm": "rescoring-source.ngram"}
# By version: the keys that it added, as earlier ones are read.
_ADDED: dict[int, dict[str, Any]] = {
    2: {"source_lm": False, "neural_lm": None, "language": None, "prompt": ""},
    3: {"vocabulary": False},
    4: {"rescoring": None, "calibration": False},
}


@dataclass(frozen=True)
class Recipe:
    model: str  # a hub name, or the absolute path of a model folder
    lm: NgramModel | None = None
    phrases: tuple[Phrase, ...] = ()
    weights: Weights = field(default_factory=Weights)
    pruning: Pruning | None = None  # None leaves the choice to the recognizer
    note: str = ""  # for whoever opens the folder
    source_lm: NgramModel | None = None  # of the kind of text that the model was trained on
    neural_lm: str | None = None  # named as `model` is
    language: str | None = None  # of audio that does not name its own
    prompt: str = ""
    vocabulary: tuple[str, ...] | None = None  # if set, no other word is written, except the phrases'
    rescoring: Stage | None = None
    calibration: Calibration | None = None

    @property
    def models(self) -> list[str]:
        """The names of all the pretrained models that it runs."""
        stage = self.rescoring or Stage()
        return list(filter(None, (self.model, self.neural_lm, stage.neural_lm, stage.second_pass)))

    @staticmethod
    def is_at(folder: Path) -> bool:
        return (folder / _SETTINGS).is_file()

    @classmethod
    def load(cls, folder: Path) -> Self:
        with stored_json(folder / _SETTINGS, FORMAT_VERSION, "a recipe", "adapt") as stored:
            for version in range(stored["format_version"], FORMAT_VERSION):
                stored |= _ADDED[version + 1]
            has = {key for key in ("lm", "source_lm", "phrases", "vocabulary", "calibration") if stored[key]}
            stage = _stage(stored["rescoring"]) if stored["rescoring"] else None
            settings = cls(
                str(stored["model"]),
                weights=Weights(**stored["weights"]),
                pruning=Pruning(**stored["pruning"]) if stored["pruning"] else None,
                note=str(stored["note"]),
                neural_lm=_name(stored["neural_lm"]),
                language=_name(stored["language"]),
                prompt=str(stored["prompt"]),
            )
        # The other files report their own faults.
        held = [key for key in _STAGE_LMS if stage and stored["rescoring"].get(key)]
        stage_lms: dict[str, Any] = {key: NgramModel.load(folder / _STAGE_LMS[key]) for key in held}
        words = read_phrases(folder / _VOCABULARY) if "vocabulary" in has else ()
        return replace(
            settings,
            lm=NgramModel.load(folder / _LM) if "lm" in has else None,
            source_lm=NgramModel.load(folder / _SOURCE_LM) if "source_lm" in has else None,
            phrases=tuple(read_phrases(folder / _PHRASES)) if "phrases" in has else (),
            vocabulary=tuple(each.text for each in words) or None,
            rescoring=stage and replace(stage, **stage_lms),
            calibration=Calibration.load(folder / _CALIBRATION) if "calibration" in has else None,
        )

    def save(self, folder: Path) -> None:
        """Write the folder whole or not at all, for its owner's eyes only, replacing an earlier recipe."""
        check_destination(folder, ())
        with writing_folder(folder, private=True) as new:
            self._write(new)

    def _write(self, folder: Path) -> None:
        if self.lm:
            self.lm.save(folder / _LM)
        if self.source_lm:
            self.source_lm.save(folder / _SOURCE_LM)
        if self.calibration:
            self.calibration.save(folder / _CALIBRATION)
        for name, phrases in (
            (_PHRASES, Table.of(self.phrases).phrases()),
            (_VOCABULARY, list(map(Phrase, self.vocabulary or ()))),
        ):
            if phrases:
                with writing(folder / name, private=True) as file:
                    file.writelines(map(_phrase_line, phrases))
        settings = {
            "model": self.model,
            "note": self.note,
            "lm": bool(self.lm),
            "phrases": bool(self.phrases),
            "vocabulary": bool(self.vocabulary),
            "source_lm": bool(self.source_lm),
            "neural_lm": self.neural_lm,
            "language": self.language,
            "prompt": self.prompt,
            "weights": asdict(self.weights),
            "pruning": self.pruning and asdict(self.pruning),
            "rescoring": self.rescoring and _write_stage(self.rescoring, folder),
            "calibration": bool(self.calibration),
        }
        save_json(settings, FORMAT_VERSION, folder / _SETTINGS, private=True)


def _name(stored: Any) -> str | None:
    return None if stored is None else str(stored)


def _stage(stored: dict[str, Any]) -> Stage:
    """Return the stage without its n-gram models."""
    return Stage(
        neural_lm=_name(stored["neural_lm"]),
        second_pass=_name(stored["second_pass"]),
        weights=Weights(**stored["weights"]),
        scale=float(stored["scale"]),
        mbr=bool(stored["mbr"]),
    )


def _write_stage(stage: Stage, folder: Path) -> dict[str, Any]:
    settings = vars(stage) | {"weights": asdict(stage.weights)}
    for key, name in _STAGE_LMS.items():
        if lm := getattr(stage, key):
            lm.save(folder / name)
        settings[key] = bool(lm)
    return settings


def _phrase_line(phrase: Phrase) -> bytes:
    lists = {name: list(texts) for name in ("sounds_like", "carriers") if (texts := getattr(phrase, name))}
    row = {"phrase": phrase.text, "weight": float(phrase.weight)} | lists
    return json.dumps(row, ensure_ascii=False).encode() + b"\n"


def files_of(folder: Path) -> list[Path]:
    return [
        folder / name
        for name in (_SETTINGS, _LM, _SOURCE_LM, _PHRASES, _VOCABULARY, _CALIBRATION, *_STAGE_LMS.values())
    ]


def check_destination(folder: Path, inputs: Iterable[Path]) -> None:
    """Refuse a destination whose replacement would lose anything but an earlier recipe."""
    check_replaceable(folder, files_of(folder) if Recipe.is_at(folder) else (), inputs, "recipe")

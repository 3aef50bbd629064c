"""Recipe folders: a model's name, with the LM, phrases and weights that adapt it."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from afterword.confidence.calibration import Calibration
from afterword.errors import InputError
from afterword.formats.files import check_replaceable, read_text, writing, writing_folder
from afterword.formats.phrase_file import read_phrases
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
_NEW_IN_VERSION_2 = {"source_lm": False, "neural_lm": None, "language": None, "prompt": ""}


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
        path = folder / _SETTINGS
        text = read_text(path)
        try:
            stored = json.loads(text)
            version = stored["format_version"]
            if version == 1:
                stored, version = stored | _NEW_IN_VERSION_2, 2
            if version == 2:
                stored, version = stored | {"vocabulary": False}, 3
            if version == 3:
                stored, version = stored | {"rescoring": None, "calibration": False}, 4
            if version == FORMAT_VERSION:
                stage, is_calibrated = (
                    stored["rescoring"] and _stage(stored["rescoring"]),
                    stored["calibration"],
                )
                is_closed = stored["vocabulary"]
                has_source, prompt = stored["source_lm"], str(stored["prompt"])
                neural_lm, language = (stored[key] and str(stored[key]) for key in ("neural_lm", "language"))
                model, note, has_lm, has_phrases = (stored[key] for key in ("model", "note", "lm", "phrases"))
                weights, pruning = (
                    Weights(**stored["weights"]),
                    stored["pruning"] and Pruning(**stored["pruning"]),
                )
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"is a damaged recipe ({error!r}). Run adapt again", path) from None
        if version != FORMAT_VERSION:
            raise InputError(
                f"has format version {version}, from a later Afterword. Upgrade to read it", path
            )
        lm = NgramModel.load(folder / _LM) if has_lm else None
        phrases = tuple(read_phrases(folder / _PHRASES)) if has_phrases else ()
        source = NgramModel.load(folder / _SOURCE_LM) if has_source else None
        words = tuple(each.text for each in read_phrases(folder / _VOCABULARY)) if is_closed else None
        held = [key for key in _STAGE_LMS if stage and stored["rescoring"].get(key)]
        stage_lms: dict[str, Any] = {key: NgramModel.load(folder / _STAGE_LMS[key]) for key in held}
        return cls(
            str(model),
            lm,
            phrases,
            weights,
            pruning or None,
            str(note),
            source,
            neural_lm,
            language,
            prompt,
            words,
            replace(stage, **stage_lms) if stage else None,
            Calibration.load(folder / _CALIBRATION) if is_calibrated else None,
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
            "format_version": FORMAT_VERSION,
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
        with writing(folder / _SETTINGS, private=True) as file:
            file.write(json.dumps(settings, indent=2).encode() + b"\n")


def _stage(stored: dict[str, Any]) -> Stage:
    """Return the stage without its n-gram models."""
    neural, second = (stored[key] and str(stored[key]) for key in ("neural_lm", "second_pass"))
    return Stage(
        None, neural, None, second, Weights(**stored["weights"]), float(stored["scale"]), bool(stored["mbr"])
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

"""What a user can ask of a recognizer, and the recipe that comes of it."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from afterword.errors import InputError
from afterword.formats.files import PathLike
from afterword.formats.phrase_file import read_phrases
from afterword.fusion.phrase_forms import Phrases, Table, as_list
from afterword.fusion.weights import Weights
from afterword.lm.model import load_lm
from afterword.models import DEFAULT_MODEL, model_name
from afterword.recipe import Recipe, files_of
from afterword.records import Phrase
from afterword.rescoring.naming import AnyLM, listed, sort_lms
from afterword.rescoring.rescorer import Stage


@dataclass(frozen=True)
class Settings:
    """`model` is a recipe, folder or hub name. `phrases` add to a recipe's; the rest replace its own."""

    model: PathLike = DEFAULT_MODEL
    lm: AnyLM | None = None
    phrases: Phrases | PathLike | None = None
    carriers: Sequence[str] = ()
    vocabulary: Iterable[str] | PathLike | None = None
    weights: Weights | None = None
    beam: int | None = None
    device: str = "auto"
    language: str | None = None  # of all audio, whatever a manifest or the recipe says
    prompt: str | None = None
    neural_lm: PathLike | None = None
    patience: float | None = None
    keep_faint: bool = False
    rescore_lm: AnyLM | Sequence[AnyLM] = ()
    second_pass: PathLike | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "rescore_lm", tuple(listed(self.rescore_lm)))
        for name, given in vars(self).items():  # they must read the same every time, and in every process
            if isinstance(given, Iterator | set | frozenset):
                items = list(given) if isinstance(given, Iterator) else sorted(given, key=repr)
                object.__setattr__(self, name, items)

    @property
    def inputs(self) -> list[Path]:
        """The files that are read, beside any model's own."""
        given = self.lm, self.phrases, self.vocabulary, *listed(self.rescore_lm)
        named = [Path(each) for each in given if isinstance(each, str | os.PathLike)]
        return [path for path in (*named, *files_of(Path(self.model))) if os.path.exists(path)]

    def recipe(self) -> Recipe:
        folder = Path(self.model)
        recipe = Recipe.load(folder) if Recipe.is_at(folder) else Recipe(os.fspath(self.model))
        if self.lm is not None:  # weights tuned for one LM can be ruinous with another
            recipe = replace(recipe, lm=load_lm(self.lm), weights=Weights())
        if (added := load_phrases(self.phrases, self.carriers)) and recipe.weights.bias == 0:
            # Tuning switched the recipe's own list off, which says nothing about this one.
            recipe = replace(recipe, phrases=(), weights=replace(recipe.weights, bias=None))
        recipe = replace(recipe, phrases=recipe.phrases + added)
        if self.vocabulary is not None:
            recipe = replace(recipe, vocabulary=load_vocabulary(self.vocabulary))
        if self.neural_lm is not None:
            recipe = replace(
                recipe, neural_lm=model_name(self.neural_lm), weights=replace(recipe.weights, neural_lm=None)
            )
        if self.prompt is not None:
            recipe = replace(recipe, prompt=self.prompt)
        if self.weights is not None:
            recipe = replace(recipe, weights=self.weights)
        if stage := load_stage(self.rescore_lm, self.second_pass):
            recipe = replace(recipe, rescoring=stage)
        changes = (
            self.lm,
            self.vocabulary,
            self.neural_lm,
            self.prompt,
            self.weights,
            self.beam,
            self.patience,
            stage,
        )
        if recipe.calibration and any(each is not None for each in changes):
            logging.getLogger("afterword").warning(
                "The recipe's calibration is for its own settings, so confidences are raw."
            )
            recipe = replace(recipe, calibration=None)
        return recipe


def load_stage(lms: AnyLM | Sequence[AnyLM], second_pass: PathLike | None) -> Stage | None:
    lm, neural_lm = sort_lms(lms)
    listener = None if second_pass is None else model_name(second_pass)
    return Stage(lm, neural_lm, None, listener) if lm or neural_lm or listener else None


def load_phrases(phrases: Phrases | PathLike | None, carriers: Sequence[str] = ()) -> tuple[Phrase, ...]:
    """`carriers` are for the phrases that name none."""
    listed = read_phrases(Path(phrases)) if isinstance(phrases, str | os.PathLike) else as_list(phrases)
    if carriers and not listed:
        raise InputError("carriers switch a phrase list on, but no list is given")
    return Table.of(listed).phrases(carriers)


def load_vocabulary(words: Iterable[str] | PathLike | None) -> tuple[str, ...] | None:
    return None if words is None else tuple(each.text for each in load_phrases(words))

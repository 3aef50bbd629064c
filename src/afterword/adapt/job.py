"""`adapt`: train the LM, tune on dev, judge on test, and write the recipe."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from afterword.adapt.holdout import Split, read_labelled, split
from afterword.adapt.results import Adaptation
from afterword.adapt.trial import Trial
from afterword.confidence.calibration import FEWEST_OF_EACH
from afterword.errors import InputError, some, warn
from afterword.formats.files import PathLike, as_paths
from afterword.fusion.phrase_forms import Phrases
from afterword.lm.corpus import read_corpus
from afterword.lm.leaks import found_in
from afterword.lm.model import NgramModel, load_lm
from afterword.lm.reshaping import mix_lms
from afterword.lm.training import check_order
from afterword.lm.units import Unit
from afterword.models import model_name
from afterword.progress import Progress
from afterword.provenance import Provenance
from afterword.recipe import Recipe, check_destination
from afterword.recognizer import Recognizer, load_model
from afterword.rescoring.naming import AnyLM, listed
from afterword.scoring.options import ScoringOptions
from afterword.scoring.scorer import Scorer
from afterword.settings import load_phrases, load_stage, load_vocabulary

_SOURCE_ORDER = 2  # a model's own prior is weak, and a low order matches it best


def adapt_model(
    model: PathLike,
    *,
    dev: PathLike,
    output: PathLike,
    test: PathLike | None = None,
    text: PathLike | Sequence[PathLike] = (),
    lm: NgramModel | PathLike | None = None,
    phrases: Phrases | PathLike | None = None,
    carriers: Sequence[str] = (),
    vocabulary: Iterable[str] | PathLike | None = None,
    source_text: PathLike | Sequence[PathLike] = (),
    neural_lm: PathLike | None = None,
    prompt: str = "",
    rescore_lm: AnyLM | Sequence[AnyLM] = (),
    second_pass: PathLike | None = None,
    order: int = 4,
    scoring: ScoringOptions | None = None,
    columns: Sequence[str] | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Adaptation:
    """Adapt a model with text, an LM and phrases. `dev` and `test` are manifests of labelled audio."""
    scoring, progress = scoring or ScoringOptions(), progress or Progress()
    texts, sources, language = as_paths(text), as_paths(source_text), scoring.language
    if Recipe.is_at(Path(model)):
        raise InputError(f"is a recipe already. Adapt its model, {Recipe.load(Path(model)).model}", model)
    scoring.check_plain_wer("adapt")
    check_order(order)
    given = [model, dev, test, lm, phrases, vocabulary, neural_lm, second_pass, *texts, *sources]
    inputs = [Path(path) for path in (*given, *listed(rescore_lm)) if isinstance(path, str | os.PathLike)]
    check_destination(Path(output), inputs)

    # Everything that can be wrong with the inputs is found before the model listens.
    unadapted = Recipe(model_name(model), language=language)
    recipe = replace(
        unadapted,
        lm=None if lm is None else load_lm(lm),
        phrases=load_phrases(phrases, carriers),
        vocabulary=load_vocabulary(vocabulary),
        neural_lm=None if neural_lm is None else model_name(neural_lm),
        prompt=prompt,
        rescoring=load_stage(rescore_lm, second_pass),
    )
    labelled = read_labelled(dev, scoring, columns)
    sets = split(labelled, None if test is None else read_labelled(test, scoring, columns), Path(dev))
    given_lists = recipe.phrases or recipe.vocabulary or any(each.phrases for each in sets.dev)
    if not (texts or recipe.lm or given_lists or neural_lm or prompt or recipe.rescoring):
        raise InputError("there is nothing to adapt with. Give text, a language model or phrases")
    if not scoring.keywords and all(utterance.keywords is None for utterance in sets.test):
        scoring = replace(scoring, keywords=[phrase.text for phrase in recipe.phrases])
        sets.test[:] = [replace(utterance, keywords=utterance.phrases) for utterance in sets.test]
    scoring = replace(
        scoring, language=scoring.language_of(each.language for each in (*sets.dev, *sets.test))
    )
    for utterances, chosen, path in (
        (sets.dev, replace(scoring, by=()), dev),
        (sets.test, scoring, test or dev),
    ):
        Scorer.of_utterances(utterances, chosen, path)
    text_share = None
    if texts:
        trained, text_share = _lm_with(texts, recipe.lm, order, sets, progress)
        recipe = replace(recipe, lm=trained)
    if sources:
        recipe = replace(recipe, source_lm=NgramModel.train_files(sources, _SOURCE_ORDER))
    for warning in sets.warnings:
        warn(warning)
    progress.begin("Loading the model")
    recognizer = Recognizer(load_model(recipe.model, device), recipe, language)
    recognizer.check_languages([*sets.dev, *sets.test])
    trial = Trial(recognizer, scoring, progress, sets.notes)

    tuning, helps = trial.tune(sets.dev, Path(dev))
    comparison, over_beam, fixed, broken, alarms = trial.judge(sets.test, Path(test or dev), helps)
    keep = helps and (over_beam or comparison).verdict != "worse"
    if keep:
        recipe = trial.tuned_recipe()
    else:
        why = "Adapting made the test set worse" if helps else "Nothing helped on the dev set"
        recipe = replace(unadapted, note=f"{why}, so the recipe is the unadapted model.")
        if not helps:
            rows = (
                "the second row is a plain beam search" if over_beam else "both rows show the model as it was"
            )
            trial.notes.append(f"No adapted system was tested: {rows}.")
    if fit := trial.calibrations[keep]:
        recipe = replace(recipe, calibration=fit.calibration)
    else:
        trial.notes.append(
            f"Confidences are not calibrated: that takes {FEWEST_OF_EACH} wrong words in the dev set."
        )
    recipe.save(Path(output))
    settings: dict[str, object] = {
        "order": order if texts else None,
        "carriers": carriers,
        "prompt": prompt,
        "phrases": phrases,
    }
    settings |= {"hardware": recognizer.model.hardware, "pruning": recipe.pruning}
    return Adaptation(
        comparison.systems,
        comparison.pairs,
        over_beam=over_beam,
        false_alarms=alarms,
        text_share=text_share,
        rescoring_weights=recipe.rescoring.weights if recipe.rescoring else None,
        calibration=fit,
        candidates=trial.candidates,
        provenance=Provenance(settings, inputs, recognizer.recipe.models),
        recipe=os.fspath(output),
        adapted=keep,
        weights=recipe.weights if keep else None,
        tuning=tuning,
        fixed=tuple(fixed),
        broken=tuple(broken),
        notes=(*trial.notes, recipe.note),
        warnings=tuple(sets.warnings),
        failures=tuple(trial.failures),
    )


def _lm_with(
    texts: Sequence[Path], given: NgramModel | None, order: int, sets: Split, progress: Progress
) -> tuple[NgramModel, float | None]:
    """Return the texts' model, or its mixture with a given one and its weight in that."""
    progress.begin("Training the language model")
    general = given and given.listable()
    trained = _train(texts, order, general.unit if general else "word", sets)
    if not general:
        return trained, None
    progress.begin("Mixing the language models")
    mixture = mix_lms([general, trained], dev=[each.text or "" for each in sets.dev])
    return mixture.model, mixture.weights[1]


def _train(texts: Sequence[Path], order: int, unit: Unit, sets: Split) -> NgramModel:
    corpus = read_corpus(texts, unit)
    found = iter(found_in(corpus, [utterance.text or "" for utterance in (*sets.test, *sets.dev)]))
    for name, utterances, harm in (
        ("test", sets.test, "the measured gain is too high"),
        ("dev", sets.dev, "tuning trusts the text too much"),
    ):
        if leaked := [utterance.id for utterance in utterances if next(found)]:
            sets.warnings.append(
                f"The text holds {name} sentences, in {len(leaked):,} of {len(utterances):,} utterances "
                f"({some(leaked, 3)}). Unless people really repeat them, {harm}: take them out of the text."
            )
    return NgramModel.from_corpus(corpus, order)

"""New models from old: mixing and pruning."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from afterword.errors import InputError
from afterword.formats.files import PathLike, as_paths
from afterword.lm import entropy, mixing
from afterword.lm.corpus import Document, as_document, read_document, text_files, tokenize
from afterword.lm.files import is_tag
from afterword.lm.model import NgramModel, load_lm
from afterword.lm.training import check_order
from afterword.lm.vocabulary import END, MAX_NGRAMS, START, UNKNOWN
from afterword.text.folding import FOLDING, fold

MAX_MIXED = 50


@dataclass(frozen=True)
class Mixture:
    model: NgramModel
    weights: tuple[float, ...]
    components: tuple[NgramModel, ...]  # the models as they were mixed, with their words folded if need be


def mix_lms(
    models: Sequence[NgramModel | PathLike],
    weights: Sequence[float] | None = None,
    *,
    dev: str | Iterable[str] | None = None,
    dev_files: PathLike | Iterable[PathLike] | None = None,
) -> Mixture:
    """Interpolate models, with given `weights` or those that best predict a text: `dev` or `dev_files`."""
    if not 2 <= len(models) <= MAX_MIXED:
        raise InputError(f"mixing takes from 2 to {MAX_MIXED} models, not {len(models)}")
    if sum(given is not None for given in (weights, dev, dev_files)) != 1:
        raise InputError("give either dev text to fit the weights on, or the weights")
    if weights is not None and (len(weights) != len(models) or not all(0 < w < math.inf for w in weights)):
        raise InputError(f"give {len(models)} weights over 0, one for each model")
    documents = (
        [as_document(dev or ())] if dev_files is None else map(read_document, text_files(as_paths(dev_files)))
    )
    own = [load_lm(each).listable() for each in models]
    if len({model.unit for model in own}) > 1:
        raise InputError("a model of words cannot be mixed with a model of characters")
    for model in own:
        if not model.automaton.arcs[END]["logp"]:
            raise InputError("has no </s>, so it cannot be mixed: its sentences never end", model.path)
    if any(model.folding for model in own) or _differ_in_case(own):
        own = [model if model.folding else _folded(model) for model in own]
    shares = _fitted(own, documents) if weights is None else [float(w / sum(weights)) for w in weights]
    automaton, words, counts = mixing.mix(
        [mixing.Component(m.automaton, m.words, m.counts, w) for m, w in zip(own, shares, strict=True)]
    )
    rate = min(model.unknown_rate for model in own)
    mixed = NgramModel(automaton, words, counts, own[0].unit, own[0].folding, rate)
    return Mixture(mixed, tuple(shares), tuple(own))


def _differ_in_case(models: Sequence[NgramModel]) -> bool:
    return len({"".join(word for word in model.words if not is_tag(word)).isupper() for model in models}) > 1


def _folded(model: NgramModel) -> NgramModel:
    """Respell another tool's words, so that they meet ours. Of two that fold alike, only the likelier."""
    words, taken = list(model.words), set()
    for i in np.argsort(-model.automaton.arcs["logp"][: len(words)], kind="stable").tolist():
        pieces = fold(words[i]).split()
        if not is_tag(words[i]) and len(pieces) == 1 and pieces[0] not in taken:
            taken.add(pieces[0])
            if (
                holder := model.ids.get(pieces[0])
            ) is not None:  # the rarer variant takes the spelling left free
                words[holder] = words[i]
            words[i] = pieces[0]
    return replace(model, words=words, folding=FOLDING)


def _fitted(models: Sequence[NgramModel], documents: Iterable[Document]) -> list[float]:
    corpus = tokenize(documents, models[0].unit, bool(models[0].folding))
    tokens = corpus.tokens()
    ids = [model.ids_of(corpus.words)[tokens] for model in models]
    logps = np.array(
        [np.where(own == UNKNOWN, -np.inf, m.scores_of(own)) for m, own in zip(models, ids, strict=True)]
    )
    telling = np.isfinite(logps).any(0) & (tokens != START)
    if 2 * np.count_nonzero(telling & (tokens != END)) <= corpus.size:
        cause = "is mostly words that none of the models has" if corpus.size else "holds no words"
        raise InputError(f"the dev text {cause}, so it cannot show their weights")
    weights: list[float] = mixing.fit_weights(logps[:, telling]).tolist()
    return weights


def prune_lm(
    model: NgramModel | PathLike,
    *,
    threshold: float | None = None,
    ngrams: int | None = None,
    order: int | None = None,
) -> NgramModel:
    """Drop the n-grams that matter least, until all the given limits hold. Every word stays.

    `threshold` is the share by which losing an n-gram must raise perplexity, for it to be kept.
    """
    if threshold is None and ngrams is None and order is None:
        raise InputError("say how far to prune: give a number of n-grams, a threshold or an order")
    if threshold is not None and not 0 <= threshold < 1:
        raise InputError(f"the threshold must be from 0 to under 1, such as 1e-8, not {threshold}")
    check_order(1 if order is None else order)
    own = load_lm(model).listable()
    if ngrams is not None and ngrams < len(own.words):
        raise InputError(f"every word stays, so the model cannot have under {len(own.words):,} n-grams")
    automaton, counts = entropy.prune(
        own.automaton, own.words, own.counts, threshold or 0.0, int(ngrams or MAX_NGRAMS), order or own.order
    )
    return NgramModel(automaton, own.words, counts, own.unit, own.folding, own.unknown_rate)

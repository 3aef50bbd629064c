"""The `lm` commands."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from afterword.cli import options
from afterword.cli.drawing import draw
from afterword.cli.terminal import ProgressBar, harmless, print_json
from afterword.errors import InputError, counted, warn
from afterword.report.blocks import Table

if TYPE_CHECKING:
    from afterword.lm.model import NgramModel

app = Typer(no_args_is_help=True, rich_markup_mode=None)


Texts = Annotated[list[Path], Argument(help="UTF-8 text: files and folders.", metavar="TEXT")]
Model = Annotated[Path, Argument(help=options.LM_HELP, metavar="MODEL")]
Output = Annotated[
    Path, Option("--output", "-o", help="NAME.arpa[.gz] for ARPA; any other name is native.", metavar="MODEL")
]


@app.command()
def train(
    text: Texts,
    output: Output,
    order: options.Order = 4,
    unit: Annotated[str, Option(help="What is counted: word or char.", metavar="NAME")] = "word",
    fold: Annotated[
        bool, Option(help="Split sentences, and fold case, punctuation and numbers. Off: tokens as they are.")
    ] = True,
    prune: Annotated[
        list[str] | None,
        Option(help="Drop n-grams seen this often or less, by order, such as 0,1,2.", metavar="N,..."),
    ] = None,
    memory: Annotated[str | None, Option(help="Use no more than this, such as 4G.", metavar="SIZE")] = None,
    threads: Annotated[
        int | None, Option(help="How many to use. Default: one for each core.", metavar="N")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Train a Kneser-Ney n-gram model on raw text."""
    from afterword.lm.model import NgramModel

    rare = options.numbers_in(prune, int, "--prune takes numbers of times, such as 0,1,2")
    with ProgressBar() as progress:
        progress.begin("Training the language model")
        chosen: Any = unit  # checked by the trainer
        model = NgramModel.train_files(
            text, order, chosen, fold, prune=rare, threads=threads, memory=memory, output=output
        )
    _report(model, output, as_json)


@app.command()
def convert(model: Model, output: Output, as_json: options.AsJson = False) -> None:
    """Write a model as ARPA or in the native format."""
    with ProgressBar() as progress:
        progress.begin("Converting the language model")
        (loaded,) = _load([model], output)
        loaded.save(output)
    _report(loaded, output, as_json)


@app.command()
def mix(
    models: Annotated[list[Path], Argument(help="Two or more n-gram models.", metavar="MODEL")],
    output: Output,
    dev: Annotated[
        list[Path] | None,
        Option(help="Text to fit the weights on, which no model has seen. May be repeated.", metavar="FILE"),
    ] = None,
    weights: Annotated[
        list[str] | None,
        Option(help="In place of --dev: one for each model, such as 0.7,0.3.", metavar="X,..."),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Interpolate models into one."""
    from afterword.lm.reshaping import mix_lms

    given = options.numbers_in(weights, float, "--weights takes numbers, such as 0.7,0.3") or None
    if (given is None) == (dev is None):
        raise InputError("give either --dev, a text to fit the weights on, or --weights")
    with ProgressBar() as progress:
        progress.begin("Mixing the language models")
        mixture = mix_lms(_load(models, output, *dev or ()), given, dev_files=dev)
        mixture.model.save(output)
        on_dev = (
            [each.perplexity_of_files(dev) for each in (*mixture.components, mixture.model)] if dev else []
        )
    if on_dev and not as_json:
        rows = zip([*models, "Mixed"], [*mixture.weights, 1], on_dev, strict=True)
        cells = [[name, f"{w:.3f}", f"{p.perplexity:,.1f}", f"{p.unknown_rate:.2%}"] for name, w, p in rows]
        draw([Table(["Model", "Weight", "Perplexity on dev", "Unknown words"], cells)])
    more = {"weights": mixture.weights, "dev": asdict(on_dev[-1]) if on_dev else None}
    _report(mixture.model, output, as_json, more)


@app.command()
def prune(
    model: Model,
    output: Output,
    ngrams: Annotated[int | None, Option(help="Keep at most this many n-grams.", metavar="N")] = None,
    threshold: Annotated[
        float | None,
        Option(help="Keep those whose loss raises perplexity by this share, such as 1e-8.", metavar="X"),
    ] = None,
    order: Annotated[int | None, Option(help="Drop n-grams longer than this.", metavar="N")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Shrink a model by dropping the n-grams that matter least. For counts, see train --prune."""
    from afterword.lm.reshaping import prune_lm

    if ngrams is None and threshold is None and order is None:
        raise InputError("say how far to prune: give --ngrams, --threshold or --order")
    with ProgressBar() as progress:
        progress.begin("Pruning the language model")
        pruned = prune_lm(*_load([model], output), threshold=threshold, ngrams=ngrams, order=order)
        pruned.save(output)
    _report(pruned, output, as_json)


@app.command()
def perplexity(model: Model, text: Texts, as_json: options.AsJson = False) -> None:
    """Measure how well a model predicts a text."""
    from afterword.lm.model import NgramModel

    loaded = NgramModel.load(model)
    result = loaded.perplexity_of_files(text)
    if result.unknown_rate > 0.5 and not loaded.folding:
        warn("Most words are unknown. This model takes text as it is, so match its case and punctuation.")
    if as_json:
        print_json(asdict(result))
        return
    without = f" Without them it is {result.known_perplexity:,.2f}." if result.unknown_rate else ""
    print(
        f"Perplexity {result.perplexity:,.2f} over {counted(result.tokens, 'token')} in "
        f"{counted(result.sentences, 'sentence')}; {result.unknown_rate:.2%} of words are unknown.{without}"
    )


def _load(models: list[Path], output: Path, *other_inputs: Path) -> list["NgramModel"]:
    from afterword.lm.model import NgramModel, check_destination

    check_destination(output, [*models, *other_inputs])
    return [NgramModel.load(path) for path in models]


def _report(model: "NgramModel", output: Path, as_json: bool, more: dict[str, Any] | None = None) -> None:
    if as_json:
        names = ("order", "unit", "counts", "unknown_rate")
        print_json({name: getattr(model, name) for name in names} | (more or {}))
    else:
        sizes = ", ".join(counted(size, f"{n}-gram") for n, size in enumerate(model.counts, 1))
        print(harmless(f"Wrote {output}: {sizes}."))

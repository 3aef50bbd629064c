"""`lm train` and `lm perplexity`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from afterword.cli import options
from afterword.cli.terminal import ProgressBar, harmless, print_json
from afterword.errors import counted

app = Typer(help="Train and measure n-gram language models.", no_args_is_help=True, rich_markup_mode=None)

Texts = Annotated[list[Path], Argument(help="UTF-8 text: files and folders.", metavar="TEXT...")]


@app.command()
def train(
    text: Texts,
    output: Annotated[
        Path,
        Option("--output", "-o", help="NAME.arpa[.gz] for ARPA; any other name is native.", metavar="MODEL"),
    ],
    order: options.Order = 4,
    unit: Annotated[str, Option(help="word or char.", metavar="NAME")] = "word",
    fold: Annotated[
        bool, Option(help="Split sentences, and fold case, punctuation and numbers. Off: tokens as they are.")
    ] = True,
    as_json: options.AsJson = False,
) -> None:
    """Train a Kneser-Ney n-gram model on raw text."""
    from afterword.formats.files import check_output, files_under
    from afterword.lm.model import NgramModel, check_model_name

    check_model_name(output)
    check_output(output, [file for path in text for file in (files_under(path) if path.is_dir() else [path])])
    with ProgressBar() as progress:
        progress.begin("Training the language model")
        chosen: Any = unit  # checked by the trainer
        model = NgramModel.train_files(text, order, chosen, fold)
        model.save(output)
    if as_json:
        print_json({name: getattr(model, name) for name in ("order", "unit", "counts", "unknown_rate")})
    else:
        sizes = ", ".join(counted(size, f"{n}-gram") for n, size in enumerate(model.counts, 1))
        print(harmless(f"Wrote {output}: {sizes}."))


@app.command()
def perplexity(
    model: Annotated[Path, Argument(help="An n-gram model, native or ARPA.", metavar="MODEL")],
    text: Texts,
    as_json: options.AsJson = False,
) -> None:
    """Measure how well a model predicts a text."""
    from afterword.lm.model import NgramModel

    result = NgramModel.load(model).perplexity_of_files(text)
    if as_json:
        print_json(asdict(result))
    else:
        print(
            f"Perplexity {result.perplexity:,.2f} over {counted(result.tokens, 'token')} in "
            f"{counted(result.sentences, 'sentence')}; {result.unknown_rate:.2%} of words are unknown."
        )

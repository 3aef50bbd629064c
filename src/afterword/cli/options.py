"""Options that several commands share, so that they are named and explained once."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print the result as JSON. Rates are fractions.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.", metavar="NAME")]
LM_HELP = "An n-gram model: native, ARPA, a KenLM binary, or a pyctcdecode folder or hub repository."
Lm = Annotated[Path | None, Option(help=LM_HELP, metavar="FILE")]
NeuralLm = Annotated[
    str | None, Option(help="A causal LM whose tokenizer is like the model's. Not for CTC.", metavar="NAME")
]
Prompt = Annotated[
    str | None, Option(help="For Whisper: text that the speech seems to follow.", metavar="TEXT")
]
Order = Annotated[int, Option(help="The length of the longest n-grams.", metavar="N")]
PhraseFile = Annotated[
    Path | None,
    Option(
        help="Phrases to favour: one a line, or columns: phrase, weight, sounds_like and carriers.",
        metavar="FILE",
    ),
]
Carriers = Annotated[
    list[str] | None,
    Option(help="Favour the phrases only straight after this, such as call, or call,text.", metavar="WORDS"),
]
Vocabulary = Annotated[
    Path | None, Option(help="Write only these words, one a line, and the phrases.", metavar="FILE")
]
RescoreLm = Annotated[
    list[str] | None,
    Option(
        help="Rescore with an n-gram model or a causal LM. Repeat it for one of each.", metavar="FILE|NAME"
    ),
]
SecondPass = Annotated[
    str | None, Option(help="Rescore against the audio with a model such as Whisper.", metavar="NAME")
]
Lattices = Annotated[
    Path | None, Option(help="Also write HTK lattices: a folder, or one .slf file.", metavar="PATH")
]
TranscriptFile = Annotated[
    Path | None, Option("--output", "-o", help="A .jsonl, .txt, .ctm, .srt or .vtt file.", metavar="FILE")
]
Scheduler = Annotated[
    str | None,
    Option(help="Spread the work over a Dask cluster: its address or scheduler file.", metavar="ADDRESS"),
]
Report = Annotated[Path | None, Option(help="Also write a report to read in a browser.", metavar="OUT.html")]

Normalizer = Annotated[
    str | None,
    Option(
        help="none, lower, basic, english, whisper, or a .toml or .glm file. Default: by language.",
        metavar="NAME",
    ),
]
Language = Annotated[str | None, Option(help="Such as en. Default: the language column.", metavar="CODE")]
Columns = Annotated[
    str | None, Option(help="The columns of references without a header, such as id,text.", metavar="NAMES")
]
HypColumns = Annotated[
    str | None,
    Option(help="The columns of hypotheses without a header, such as id,score,text.", metavar="NAMES"),
]


@dataclasses.dataclass(frozen=True)
class RecognizerOptions:
    """What `transcribe` and `evaluate` can ask of a model."""

    lm: Lm = None
    phrases: PhraseFile = None
    carrier: Carriers = None
    vocabulary: Vocabulary = None
    neural_lm: NeuralLm = None
    rescore_lm: RescoreLm = None
    second_pass: SecondPass = None
    prompt: Prompt = None
    beam: Annotated[int | None, Option(help="Hypotheses kept per step; 1 is greedy.", metavar="N")] = None
    patience: Annotated[
        float | None, Option(help="For attention models: stop once this many beams have ended.", metavar="X")
    ] = None
    keep_faint: Annotated[
        bool, Option("--keep-faint", help="Keep unsure text for what may be only noise.")
    ] = False
    device: Device = "auto"

    def as_settings(self) -> dict[str, Any]:
        given = vars(self) | {"rescore_lm": self.rescore_lm or ()}
        return {"carriers": given.pop("carrier") or ()} | given


def column_names(names: str | None) -> list[str] | None:
    return None if names is None else [name.strip().lower() for name in names.split(",")]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take options in groups. Each dataclass in its signature is spread out for Typer."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation for each in own if dataclasses.is_dataclass(each.annotation)
    }
    spread = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for each in own
        for parameter in (
            inspect.signature(groups[each.name]).parameters.values() if each.name in groups else [each]
        )
    ]

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in dataclasses.fields(group)})
        command(**given)

    gathered.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gathered

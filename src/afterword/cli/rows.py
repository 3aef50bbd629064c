"""A voice tool's results, one a line."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from typer import Exit

from afterword.cli.terminal import note
from afterword.errors import InputError, counted


class Rows:
    """Prints JSON Lines as they come, or keeps them for a file. Unreadable audio fails the run."""

    def __init__(self, output: Path | None = None, inputs: Iterable[Path] = ()) -> None:
        from afterword.formats.files import check_output, plain_suffix

        self._output, self._lines, self._failed = output, list[str](), 0
        if output:
            if plain_suffix(output) != ".jsonl":
                raise InputError("is to hold JSON Lines. End the name in .jsonl", output)
            check_output(output, inputs)

    def add(self, result: Any) -> None:
        if error := getattr(result, "error", None):
            self.skip(error)
            return
        from afterword.scoring.results import to_json

        row = {name: value for name, value in to_json(result).items() if name != "error"}
        if self._output:
            self._lines.append(json.dumps(row, ensure_ascii=False) + "\n")
        else:
            print(json.dumps(row, ensure_ascii=False), flush=True)

    def skip(self, error: str) -> None:
        note(f"Skipped {error}", "red")
        self._failed += 1

    def finish(self) -> None:
        from afterword.formats.transcripts import write_lines

        if self._output and (self._lines or not self._failed):
            write_lines(self._lines, self._output)
        if self._failed:
            note(f"{counted(self._failed, 'recording')} could not be read.", "red")
            raise Exit(1)

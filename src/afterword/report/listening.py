"""A listening test as a static page."""

from collections.abc import Sequence
from pathlib import Path

from afterword.formats.files import PathLike, writing
from afterword.progress import Progress
from afterword.report.templates import assets, templates
from afterword.voice.listening.making import ListeningTest, Questions, make_test


def make_listening_test(
    systems: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    test: str = "mos",
    by: str | None = None,
    question: str | None = None,
    per_rater: int | None = None,
    progress: Progress | None = None,
) -> ListeningTest:
    """Write a folder for raters, and its key beside it. Each system is a folder or a manifest."""
    return make_test(
        systems, output, _write_page, test.lower(), by, question, per_rater, progress or Progress()
    )


def _write_page(questions: Questions, path: Path) -> None:
    parts = {"style": assets("colours.css", "listen.css"), "script": assets("listen.js")}
    with writing(path) as file:
        file.write(
            templates()
            .get_template("listen.html")
            .render(test=vars(questions), **parts)
            .encode(errors="replace")
        )

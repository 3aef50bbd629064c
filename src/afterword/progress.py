"""How long jobs tell a face what they are doing."""


class Progress:
    """Ignores everything. The command line overrides it to draw a bar."""

    def begin(self, task: str, seconds_of_audio: float | None = None) -> None:
        """A new task starts, which ends the one before."""

    def begin_counting(self, task: str, texts: int, noun: str = "text") -> None:
        """The same for a task that works through texts, or other things."""

    def advance(self, amount: float) -> None:
        """The task at hand got through this many more seconds, or texts."""

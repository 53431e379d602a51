"""Telling the user how far an operation is."""


class Progress:
    """Says nothing; the CLI and jobs have their own. Methods may be called from several threads."""

    def begin(self, task: str, total: float | None = None) -> None:
        """A new step starts, of `total` units if that is known."""

    def advance(self, units: float) -> None:
        """That much more of the step is done."""


SILENT = Progress()

"""The progress bar."""

import sys


class Bar:
    """Shows how far some work is. Unless `shown` decides, it does so on a terminal or in a notebook only."""

    def __init__(self, shown: bool | None, unit: str = " events") -> None:
        if shown is None:
            shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._bar = None
        if shown:
            from tqdm.auto import tqdm

            self._bar = tqdm(unit=unit, leave=False)

    def __call__(self, done: int, expected: int) -> None:
        if self._bar is not None:
            self._bar.total = max(done, expected)
            self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

"""Keeps two runs out of one dataset's folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hitforge.errors import OutputError, UsageError


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and hold it. The system releases the lock however the process ends."""
    path = folder / ".hitforge.lock"
    in_use = UsageError(f"another run is writing {folder}: wait for it, or choose another folder")
    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            file = held.enter_context(path.open("a"))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The run before may have removed the file after it was opened here.
            if not (path.exists() and os.path.samestat(path.stat(), os.fstat(file.fileno()))):
                raise in_use
        except BlockingIOError:
            raise in_use from None
        except OSError as error:
            raise OutputError(f"cannot write {folder}: {error.strerror}") from error
        held.callback(path.unlink, missing_ok=True)
        yield

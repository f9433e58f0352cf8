"""How the workers of a dataset find a file."""

import os
from dataclasses import dataclass, field
from typing import Self


@dataclass(frozen=True)
class Location:
    """A file on a disk or on a server. Only its label is ever printed, since Dask logs a failed task's arguments."""

    label: str
    """What the manifest and messages call it: its real path, or its address without a password or a query."""
    name: str = field(repr=False)
    """What opens it."""
    is_remote: bool

    @classmethod
    def of_path(cls, path: str | os.PathLike[str]) -> Self:
        """A file on a disk."""
        return cls(os.fspath(path), os.fspath(path), is_remote=False)

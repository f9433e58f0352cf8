"""Read each Parquet file of a folder with DuckDB, polars and pyarrow, and compare it with its Arrow twin."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

READERS: dict[str, Callable[[Path], pa.Table]] = {
    f"DuckDB {duckdb.__version__}": lambda path: pa.table(duckdb.read_parquet(str(path)).arrow()),
    f"polars {pl.__version__}": lambda path: pl.read_parquet(path).to_arrow(),
    f"pyarrow {pa.__version__}": pq.read_table,
}


def leaves(name: str, array: pa.Array) -> Iterator[tuple[str, object]]:
    """Give all that an array holds, whichever kind of list or string a reader prefers."""
    yield f"{name} (nulls)", array.null_count
    if pa.types.is_struct(array.type):
        for field, values in zip(array.type, array.flatten(), strict=True):
            yield from leaves(f"{name}.{field.name}", values)
    elif array.type.num_fields == 1:
        yield from leaves(f"{name} (lengths)", pc.list_value_length(array).cast(pa.int64()))
        yield from leaves(f"{name}[]", array.flatten())
    elif pa.types.is_primitive(array.type):
        yield name, (array.type, array.to_numpy(zero_copy_only=False).tobytes())
    else:
        yield name, array.to_pylist()


def contents(table: pa.Table) -> dict[str, object]:
    """Give all that a table holds, by name."""
    return dict(leaf for name in table.column_names for leaf in leaves(name, table[name].combine_chunks()))


def differences(path: Path) -> Iterator[str]:
    """Tell what each reader gets wrong."""
    expected = contents(pa.ipc.open_file(path.with_suffix(".arrow")).read_all())
    if path.stem in ("hits", "digis") and not expected["Faults[].kind"]:
        yield f"{path.name} was meant to have faults"
    for reader, read in READERS.items():
        found = contents(read(path))
        if wrong := sorted(name for name in expected | found if found.get(name) != expected.get(name)):
            yield f"{reader} misreads {path.name}: {', '.join(wrong)}"


def main() -> None:
    """Fail if any value differs."""
    paths = sorted(Path(sys.argv[1]).glob("*.parquet"))
    if not paths:
        sys.exit(f"{sys.argv[1]} has no Parquet file")
    if wrong := [difference for path in paths for difference in differences(path)]:
        sys.exit("\n".join(wrong))
    print(f"{', '.join(READERS)} read all {len(paths)} files rightly")


if __name__ == "__main__":
    main()

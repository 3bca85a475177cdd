"""Reads and writes Parquet, through pyarrow."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from utils.errors import UserError
from utils.packages import needs_package
from utils.progress import progress

from etl.batches import Batch, Columns, stored_columns
from etl.pieces import PIECE_ROWS, Piece, Source, distinct_names
from etl.values import decimal_size

# How much data a row group gathers.
ROW_GROUP_BYTES = 32 << 20


@contextmanager
def arrow_errors(place: str) -> Iterator[None]:
    """Name the Parquet file that pyarrow cannot read or write."""
    with needs_package("pyarrow"):
        import pyarrow
    try:
        yield
    except (pyarrow.ArrowException, OSError, OverflowError, ValueError) as error:
        raise UserError(str(error), place=place) from error


class ArrowPiece(NamedTuple):
    """A batch of Parquet rows."""

    batch: Any

    @property
    def names(self) -> Sequence[str]:
        given = self.batch.schema.names
        return list(given) if len(set(given)) == len(given) else distinct_names(given)

    def records(self) -> list[Any]:
        with arrow_errors("the Parquet file"):
            return list(self.batch.rename_columns(self.names).to_pylist())

    def originals(self) -> list[Any]:
        return self.records()

    def lines(self) -> None:
        return None


def parquet_pieces(source: Source) -> Iterator[Piece]:
    """Cut a Parquet file into pieces. The first is empty, and only names the columns."""
    with arrow_errors(source.place), open(source.location, "rb") as binary:
        import pyarrow.parquet

        # Spark and Hive write INT96 timestamps, which wrap round outside 1677-2262 if they are read as nanoseconds.
        settings = {"buffer_size": 1 << 20, "pre_buffer": False}
        file = pyarrow.parquet.ParquetFile(binary, coerce_int96_timestamp_unit="us", **settings)
        yield ArrowPiece(pyarrow.RecordBatch.from_pylist([], file.schema_arrow))
        size = source.share(file.metadata.num_rows, PIECE_ROWS)
        batches = file.iter_batches(size, use_threads=False)
        if legacy := [
            column.path for column in file.schema if column.physical_type == "INT96" and "." not in column.path
        ]:
            finer = pyarrow.parquet.ParquetFile(binary, **settings).iter_batches(
                size, columns=legacy, use_threads=False
            )
            batches = map(with_nanoseconds, batches, finer)
        with progress(source.place, file.metadata.num_rows) as show:
            for number, batch in enumerate(batches):
                show(number * size)
                yield ArrowPiece(batch)


def with_nanoseconds(batch: Any, finer: Any) -> Any:
    """Put back the nanoseconds that a batch's timestamps have lost, given those columns as read in nanoseconds."""
    import pyarrow.compute

    for name in finer.schema.names:
        coarse = pyarrow.compute.multiply(batch[name].cast("int64"), 1000)  # it wraps round just as the other does
        if not coarse.equals(finer[name].cast("int64")):
            batch[name].cast(finer[name].type)  # raises if a date is too far off for nanoseconds
            batch = batch.set_column(batch.schema.get_field_index(name), name, finer[name])
    return batch


def arrow_layout(columns: Columns) -> Any:
    """Make the Arrow schema for these columns."""
    with needs_package("pyarrow"):
        import pyarrow

    def arrow_type(kind: str) -> Any:
        if size := decimal_size(kind):
            return pyarrow.decimal128(*size)
        if kind.startswith("timestamp"):
            return pyarrow.timestamp("us", "UTC" if kind == "timestamptz" else None)
        aliases = {"integer": "int64", "float": "float64", "date": "date32", "time": "time64[us]"}
        return pyarrow.type_for_alias("string" if kind in ("json", "null") else aliases.get(kind, kind))

    return pyarrow.schema({name: arrow_type(kind) for name, kind in columns.items()})


def arrow_batch(columns: Columns, batch: Batch) -> Any:
    """Turn a batch of values into an Arrow record batch."""
    import pyarrow

    return pyarrow.RecordBatch.from_pydict(stored_columns(columns, batch), arrow_layout(columns))


def write_parquet(file: IO[bytes], target: str, columns: Columns, batches: Iterable[Batch]) -> None:
    """Write batches as Parquet, gathered into row groups."""
    with arrow_errors(target):
        import pyarrow.parquet

        with pyarrow.parquet.ParquetWriter(file, arrow_layout(columns)) as writer:
            group, size = [], 0
            for batch in batches:
                group.append(arrow_batch(columns, batch))
                if (size := size + group[-1].nbytes) >= ROW_GROUP_BYTES:
                    writer.write_table(pyarrow.Table.from_batches(group))
                    group, size = [], 0
            if group:
                writer.write_table(pyarrow.Table.from_batches(group))

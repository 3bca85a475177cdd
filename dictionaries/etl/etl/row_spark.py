"""Runs a row job on Spark. The executors get the linked script, and run the same worker as one machine does."""

import importlib.util
import os
import pickle
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from utils.errors import UserError, file_errors
from utils.files import atomic_path
from utils.options import Reading
from utils.packages import missing_package
from utils.secrets import redact_url

from etl.batches import Batch, Columns, batch_text, header_line
from etl.formats.parquet import ArrowPiece, arrow_batch, arrow_layout
from etl.locations import format_of, is_gzipped
from etl.pieces import PIECE_ROWS, Piece, Source
from etl.row_job import Job, Tally
from etl.row_worker import Outcome, Work, in_stage, start_worker
from etl.sources import file_format, source_pieces

# How many pieces of the input make one Spark task.
PIECES_PER_TASK = 128

# A piece or what came of it, pickled, under its place in the input: its file, its split and its number.
Keyed = tuple[tuple[str, int, int], bytes]

# Wraps one of this script's functions so that Spark can run it on an executor.
Shipper = Callable[[Callable[[Any], Any]], Callable[[Any], Any]]


def move_on_spark(job: Job, tally: Tally, master: str | None = None) -> None:
    """Read, transform and write through Spark. Nothing is written until every row has been transformed."""
    work = job.work()
    _check_target(job)
    with _spark_session(master, job.workers) as spark, _shipped_script(spark) as ship:
        on_disk = _spark_package().StorageLevel.DISK_ONLY
        with in_stage("extract"), _spark_errors(job.source):
            pieces = _read(spark, ship, job).persist(on_disk)
            if not (count := pieces.count()):
                raise UserError("Spark finds no data here", "It passes over names that start with _ or .", job.source)
        with in_stage("transform"), _spark_errors("the plug-in"):
            tasks = max(spark.sparkContext.defaultParallelism, count // PIECES_PER_TASK)
            outcomes = pieces.sortByKey(numPartitions=tasks).mapPartitions(ship(partial(_transform, work)))
            outcomes.persist(on_disk)
            for summary in outcomes.values().map(ship(_summary)).collect():
                tally.add(_unpickled(summary))
        tally.save_rejects()
        with _spark_errors(job.target):
            _write(spark, ship, tally, outcomes)


def _spark_package() -> Any:
    """Import pyspark as an option, since it is too large to be a requirement of every script."""
    try:
        import pyspark.errors
        import pyspark.sql.pandas.types
    except ImportError as error:
        raise missing_package(error, "pyspark[sql]") from error
    return pyspark


@contextmanager
def _spark_session(master: str | None, workers: int) -> Iterator[Any]:
    """Start Spark for a block. In local mode it listens only on loopback."""
    builder = _spark_package().sql.SparkSession.builder
    settings = {
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.caseSensitive": "true",
        "spark.sql.execution.arrow.maxRecordsPerBatch": str(PIECE_ROWS),
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        "spark.ui.showConsoleProgress": str(sys.stderr.isatty()).lower(),
    }
    if not master and "PYSPARK_GATEWAY_PORT" not in os.environ:  # spark-submit sets that, and names the master
        master = f"local[{workers if workers > 1 else '*'}]"
    if master:
        settings["spark.master"] = master
    if master and master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        settings |= {"spark.ui.enabled": "false", "spark.log.level": "OFF"}
    with _spark_errors("Spark could not start (it needs Java 17 or later)"):
        spark = builder.appName("rows").config(map=settings).getOrCreate()
    try:
        yield spark
    finally:
        spark.stop()


@contextmanager
def _spark_errors(place: str) -> Iterator[None]:
    """Report Spark's failure by its root cause, without the Java stack."""
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith(("py4j.", "pyspark.")):  # jod: uses
            raise
        causes = re.findall(r"^(?:Caused by: |: )?[\w.$]*(?:Exception|Error): (.+)", str(error), re.MULTILINE)
        raise UserError(
            causes[-1] if causes else str(error).strip().partition("\n")[0], place=redact_url(place)
        ) from error


@contextmanager
def _shipped_script(spark: Any) -> Iterator[Shipper]:
    """Send this script to the executors, as a module that stands in for it there."""
    home = _shipped_script.__module__
    script = sys.modules[home]  # jod: uses
    found = importlib.util.find_spec(script.__spec__.name) if home == "__main__" and script.__spec__ else None
    file = found.origin if found else getattr(script, "__file__", None)
    if not file or Job.__module__ != home:
        remedy = "Use `jod run` or `jod mls`. If that carries your plug-in, give the plug-in as a file."
        raise UserError("the Spark engine runs only in a script that is linked flat", remedy)
    name = f"row_script_{zlib.crc32(Path(file).read_bytes()):08x}"

    def ship(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        pickled = pickle.dumps(function)  # by name, where Spark's own pickler would copy the code

        def task(given: Any) -> Any:
            sys.modules[home] = importlib.import_module(name)  # jod: uses
            return pickle.loads(pickled)(given)

        return task

    with tempfile.TemporaryDirectory() as folder:
        spark.sparkContext.addPyFile(str(shutil.copyfile(file, Path(folder, f"{name}.py"))))
        sys.modules[name] = script  # what the executors pickle bears that name
        yield ship


def _spark_path(location: str) -> str:
    """A URL as it is, and a path as this machine's own, whatever Spark's default file system may be."""
    return location if "://" in location else f"file://{os.path.abspath(location)}"


def _is_read_by_driver(source: str) -> bool:
    """Tell whether Spark cannot read a source. Its own way to a table is JDBC, which needs a jar and retypes values."""
    is_download = bool(re.match("https?:|ftps?:|sftp:", source))
    return is_download or format_of(source) in ("table", "workbook", "zip") or source.lower().endswith(".xls")


def _read(spark: Any, ship: Shipper, job: Job) -> Any:
    """The input as an RDD of keyed pieces."""
    form, path = format_of(job.source), _spark_path(job.source)
    if _is_read_by_driver(job.source):
        keyed = ((("", 0, number), pickle.dumps(piece)) for number, piece in enumerate(job.pieces()))
        lumps = iter(lambda: list(islice(keyed, PIECES_PER_TASK)), [])
        return spark.sparkContext.union([spark.sparkContext.parallelize(lump, 1) for lump in lumps])
    if os.path.exists(job.source):
        path = re.sub(r"[][{}*?\\]", r"\\\g<0>", path)  # a name, then, and not a pattern
    _refuse_passed_over(spark, path)
    if form == "parquet":
        frame = spark.read.option("mergeSchema", True).parquet(path)
        frame = frame.selectExpr("_metadata.file_path", "_metadata.file_block_start", "*")
        cut = ship(_cut_parquet)
    else:
        # Spark's CSV parser alters values and forgives bad rows, so Spark gives only the bytes of each whole file.
        spark.conf.set("spark.sql.files.maxPartitionBytes", 1 << 60)
        spark.conf.set("spark.sql.files.openCostInBytes", 1 << 60)
        frame = spark.read.text(path, lineSep="\n").selectExpr("_metadata.file_path", "cast(value as binary)")
        cut = ship(partial(_cut_text, form, job.options, spark.sparkContext.defaultParallelism))
    keyed_frame = frame.mapInArrow(cut, "file string, split long, number long, piece binary")
    return keyed_frame.rdd.map(lambda row: (tuple(row[:3]), bytes(row[3])))


def _keyed_batch(file: str, split: int, number: int, piece: Piece | UserError) -> Any:
    """A piece, or the failure to cut one, as a row of a Spark frame."""
    import pyarrow

    return pyarrow.record_batch({"file": [file], "split": [split], "number": [number], "piece": [pickle.dumps(piece)]})


def _cut_parquet(batches: Iterable[Any]) -> Iterator[Any]:
    """Cut Spark's batches into pieces, each from one split of one file."""
    for number, batch in enumerate(batches):
        start = 0
        for (file, split), run in groupby(zip(batch[0].to_pylist(), batch[1].to_pylist(), strict=True)):
            size = len(list(run))
            piece = ArrowPiece(batch.select(range(2, batch.num_columns)).slice(start, size))
            yield _keyed_batch(file, split, number, piece)
            start += size


def _cut_text(form: str, reading: Reading, workers: int, batches: Iterable[Any]) -> Iterator[Any]:
    """Copy each file's lines to the executor's disk, where the one reader of text cuts it into pieces."""
    lines = (pair for batch in batches for pair in zip(batch[0].to_pylist(), batch[1].to_pylist(), strict=True))
    for file, run in groupby(lines, itemgetter(0)):
        with tempfile.NamedTemporaryFile(suffix=f".{form}") as copy:
            copy.write(next(run)[1])
            copy.writelines(b"\n" + line for _, line in run)  # noqa: B031
            copy.flush()
            number = 0
            try:
                source = Source(copy.name, file, file_format(copy.name, file, reading), reading, workers=workers)
                for piece in source_pieces(source):
                    yield _keyed_batch(file, 0, number := number + 1, piece)
            except UserError as error:
                yield _keyed_batch(file, 0, number + 1, error)


def _transform(work: Work, pieces: Iterable[Keyed]) -> Iterator[Keyed]:
    """One task. A failure is returned as data, so that the first in the input's order is reported, and in full."""
    key, rejected = ("", 0, 0), 0
    try:
        with start_worker(work) as handle:
            for key, pickled in pieces:
                with in_stage("extract"):
                    piece = _unpickled(pickled)
                outcome = handle(piece)
                yield key, pickle.dumps(outcome)
                if outcome.breakdown or (rejected := rejected + len(outcome.faults)) > work.max_rejects:
                    return
    except UserError as error:
        yield key, pickle.dumps(error)


def _unpickled(pickled: bytes) -> Any:
    """Unpickle what a task sent, and raise it if it is a failure."""
    if isinstance(found := pickle.loads(pickled), UserError):
        raise found
    return found


def _summary(pickled: bytes) -> bytes:
    """An outcome without its rows, which stay on the executors."""
    found: Outcome | UserError = pickle.loads(pickled)
    return (
        pickled if isinstance(found, UserError) else pickle.dumps(found._replace(batch=found.batch._replace(data=b"")))
    )


def _is_folder(target: str) -> bool:
    """Tell whether a target asks for a folder of parts."""
    return "://" in target or target.endswith("/")


def _refuse_passed_over(spark: Any, location: str) -> None:
    """Refuse a pattern or a folder, in any storage, that has data under a name that Spark would pass over."""
    pattern = spark._jvm.org.apache.hadoop.fs.Path(location)
    storage = pattern.getFileSystem(spark._jsc.hadoopConfiguration())
    for found in storage.globStatus(pattern) or ():
        for file in storage.listStatus(found.getPath()) if found.isDirectory() else [found]:
            if (name := file.getPath().getName()).startswith("_") and format_of(name):
                raise UserError("Spark passes over a name that starts with _", "Rename the file.", name)


def _check_target(job: Job) -> None:
    """Refuse a target that cannot be written, before Spark starts."""
    if format_of(job.target) == "table" or not _is_folder(job.target):
        with job.holding_file():
            return
    if os.path.exists(job.target.rstrip("/")):
        raise UserError("this exists, and Spark writes only a new folder", "Remove it, or name another.", job.target)


def _write(spark: Any, ship: Shipper, tally: Tally, outcomes: Any) -> None:
    """Write a folder of parts, one file, or a table."""
    job, columns = tally.job, tally.columns()
    if format_of(job.target) == "table":
        return tally.write(map(_batch, outcomes.values().toLocalIterator()))
    if _is_folder(job.target):
        return _write_parts(spark, ship, job.target, job.target, columns, outcomes.values())
    with atomic_path(job.target) as draft, tempfile.TemporaryDirectory(prefix="spark-", dir=draft.parent) as folder:
        in_one_task = outcomes.repartitionAndSortWithinPartitions(1).values()
        _write_parts(spark, ship, f"{folder}/out", job.target, columns, in_one_task)
        if len(parts := list(Path(folder, "out").glob("part-*"))) != 1:
            raise UserError("the executors do not share this folder", "Write to a storage URL.", job.target)
        with file_errors(job.target):
            parts[0].replace(draft)


def _write_parts(spark: Any, ship: Shipper, folder: str, target: str, columns: Columns, outcomes: Any) -> None:
    """Have Spark write a folder with a part for each partition, in the format that `target` names."""
    form, path = format_of(target), _spark_path(folder)
    if form == "parquet":
        frame = spark.createDataFrame(outcomes.map(lambda pickled: (pickled,)), "outcome binary")
        layout = _spark_package().sql.pandas.types.from_arrow_schema(arrow_layout(columns), prefer_timestamp_ntz=True)
        frame.mapInArrow(ship(partial(_arrow_batches, columns)), layout).write.parquet(path)
    else:
        frame = spark.createDataFrame(outcomes.mapPartitions(ship(partial(_text_lumps, form, columns))), "value string")
        frame.write.text(path, compression="gzip" if is_gzipped(target) else "none", lineSep="\n")


def _batch(pickled: bytes) -> Batch:
    """The batch in a pickled outcome."""
    outcome: Outcome = pickle.loads(pickled)
    return outcome.batch


def _arrow_batches(columns: Columns, given: Iterable[Any]) -> Iterator[Any]:
    """Turn Spark's rows of pickled outcomes into the output's Arrow batches."""
    return (arrow_batch(columns, _batch(pickled)) for batch in given for pickled in batch[0].to_pylist())


def _text_lumps(form: str, columns: Columns, outcomes: Iterable[bytes]) -> Iterator[tuple[str]]:
    """One part's text, as lumps of lines. Spark ends each with a line feed."""
    lumps = chain([header_line(form, columns)], (batch_text(form, columns, _batch(outcome)) for outcome in outcomes))
    return ((lump[:-1].decode(),) for lump in lumps if lump)

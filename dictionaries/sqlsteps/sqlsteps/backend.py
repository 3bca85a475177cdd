"""The database as a job's functions see it, through `${__backend__}`."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

from etl.engines.base import QueryResult
from etl.sql import only_reads, subquery

from sqlsteps.engines.base import Engine
from sqlsteps.engines.opening import backend_url, engine_on, open_engine
from sqlsteps.reports import result_text


class ResultRow(tuple[Any, ...]):
    """A row, whose values are found by position, by name or as attributes."""

    _names: Sequence[str] = ()

    def __getitem__(self, key: Any) -> Any:
        return self.as_dict()[key] if isinstance(key, str) else super().__getitem__(key)

    def __getattr__(self, name: str) -> Any:
        if name not in self._names:
            raise AttributeError(name)
        return self[name]

    def as_dict(self) -> dict[str, Any]:
        return dict(zip(self._names, self, strict=True))

    def as_tuple(self) -> tuple[Any, ...]:
        return tuple(self)


class ResultTable:
    """A statement's rows. Those of a query are fetched only when they are asked for."""

    def __init__(self, engine: Engine, source: str | QueryResult) -> None:
        self._engine, self._source = engine, source

    def _result(self, limit: int | None = None) -> QueryResult:
        if isinstance(self._source, str):
            return self._engine.run(self._source, limit)
        return self._source._replace(rows=self._source.rows[:limit])

    def field_names(self) -> list[str]:
        return self._result(1).names

    def collect(self) -> list[ResultRow]:
        names, values = self._result()
        found = [ResultRow(row) for row in values]
        for row in found:
            row._names = names
        return found

    fetchall = collect

    def __iter__(self) -> Iterator[ResultRow]:
        return iter(self.collect())

    def limit(self, count: int) -> "ResultTable":
        return ResultTable(self._engine, self._result(count))

    def first(self) -> ResultRow | None:
        return next(iter(self.limit(1)), None)

    fetchone = first

    def scalar(self) -> Any:
        return row[0] if (row := self.first()) else None

    def is_empty(self) -> bool:
        return self.first() is None

    def count(self) -> int:
        if isinstance(self._source, str):
            return int(self._engine.run(f"select count(*) from {subquery(self._source)}").rows[0][0])
        return len(self._source.rows)

    def text(self, count: int = 20) -> str:
        return result_text(self._result(count + 1), count)

    def show(self, count: int = 20) -> None:
        print(self.text(count))

    def __repr__(self) -> str:
        return self.text()


class Backend:
    """A session for jobs: on a URL, a backend's name, a connection or a SparkSession. End it with `clean`."""

    def __init__(self, database: Any = "") -> None:
        self.engine = open_engine(backend_url(database)) if isinstance(database, str) else engine_on(database)
        self.spark = getattr(self.engine, "spark", None)
        self.is_spark_backend, self.is_rdb_backend = self.engine.engine == "spark", self.engine.engine != "spark"
        self.is_postgres_backend = self.engine.engine == "postgresql"
        self.is_clickhouse_backend = self.engine.engine == "clickhouse"
        self.is_bigquery_backend = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clean()

    def __repr__(self) -> str:
        return f"<backend {self.engine.engine}>"

    def exec_sql(self, sql: str) -> ResultTable:
        """Give a query's rows, or run other statements now."""
        statements = self.engine.statements(sql)
        if len(statements) == 1 and only_reads(statements[0], self.engine.dialect):
            return ResultTable(self.engine, statements[0])
        results = [self.engine.run(statement) for statement in statements]
        return ResultTable(self.engine, results[-1] if results else QueryResult([], []))

    def exec_native_sql(self, sql: str) -> Any:
        """Run statements now, and give the last one's rows: on Spark, as a DataFrame."""
        results = [self.engine.run_native(statement) for statement in self.engine.statements(sql)]
        last = results[-1] if results else QueryResult([], [])
        return ResultTable(self.engine, last) if isinstance(last, QueryResult) else last

    def temp_tables(self) -> list[str]:
        return list(self.engine.views)

    def table_exists(self, table: str) -> bool:
        return bool(self.engine.table_columns(self.engine.parse_table_name(table)))

    def clean(self) -> None:
        """Drop the temp views, and close the connection unless it is the caller's."""
        self.engine.close()


class BackendKind(type):
    """Lets a function ask which kind a backend is of with `isinstance`, as in Easy SQL."""

    on_spark: bool

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Backend) and value.is_spark_backend == cls.on_spark


class RdbBackend(Backend, metaclass=BackendKind):
    """Easy SQL's name for a backend on a database."""

    on_spark = False


class SparkBackend(Backend, metaclass=BackendKind):
    """Easy SQL's name for a backend on a SparkSession."""

    on_spark = True

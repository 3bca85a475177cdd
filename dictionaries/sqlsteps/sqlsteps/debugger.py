"""Steps through a job in IPython or Jupyter."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from utils.errors import UserError

from sqlsteps.backend import Backend, ResultTable
from sqlsteps.engines.opening import job_engine
from sqlsteps.parsing import Step, read_job
from sqlsteps.processor import SqlProcessor


class SqlProcessorDebugger:
    """A job's file, run a step at a time as a dry run. Steps count from 1. End it with `close`.

    `backend` is a Backend, a URL, a connection or a SparkSession; by default, what the job's `-- backend:` says.
    """

    def __init__(
        self,
        sql_file_path: Path | str,
        backend: Any = None,
        vars: Mapping[str, Any] | None = None,
        funcs: Mapping[str, Callable[..., Any]] | None = None,
        funcs_py_file: Path | str | None = None,
        extra_cols: Any = None,
        udf_py_file: Path | str | None = None,
        templates: Mapping[str, str] | None = None,
    ) -> None:
        self._path, self._vars, self._funcs = sql_file_path, dict(vars or {}), funcs or {}
        self._funcs_file, self._udf_file = funcs_py_file, udf_py_file
        self._extra_cols, self._templates = extra_cols, templates
        self._owns_backend = not isinstance(backend, Backend)
        if self._owns_backend:
            backend = Backend(job_engine(read_job(sql_file_path), backend, dry_run=True))
        self.backend: Backend = backend
        self._done = 0
        try:
            self.restart()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        following = f"next is {self.next_step}" if self.next_step else "finished"
        return f"<debugger of {self._path}: {self._done} of {len(self.steps)} steps done; {following}>"

    def restart(self) -> None:
        """Read the file again, drop the temp views, undo what the steps did, and go back to before step 1."""
        processor = SqlProcessor(self.backend, read_job(self._path), self._extra_cols, self._vars, self._templates)
        processor.register_funcs(self._funcs)
        if self._funcs_file:
            processor.register_funcs_from_pyfile(self._funcs_file)
        if self._udf_file:
            processor.register_udfs_from_pyfile(self._udf_file)
        self.backend.engine.clean()
        self.sql_processor, self._done, self._closed = processor, 0, False
        processor.start(dry_run=True)

    def close(self) -> None:
        """Undo what the steps did, which frees their locks, and close the database if it was opened here."""
        self._closed = True
        if self._owns_backend:
            self.backend.clean()
        else:
            self.backend.engine.clean()

    def _open_backend(self) -> Backend:
        if self._closed or not self.backend.engine.discards_writes:
            raise UserError("this debugger's dry run has ended", "Make a new debugger.")
        return self.backend

    def step_on(self) -> None:
        """Run the next step. If it fails, it stays the next one."""
        if self.next_step is None:
            print("The job has finished. Use restart() to run it again.")
            return
        self._open_backend()
        print(self.sql_processor.run_step(self.next_step))
        self._done += 1

    def step_to(self, number: int) -> None:
        """Run up to and including a step."""
        if self.step(number).number <= self._done:
            raise UserError(f"step {number} has been run", "Use restart() to go back.")
        while self._done < number:
            self.step_on()

    run_to = step_to

    def run(self) -> None:
        """Run the steps that are left."""
        while not self.is_finished:
            self.step_on()

    @property
    def steps(self) -> list[Step]:
        return self.sql_processor.job.steps

    def step(self, number: int) -> Step:
        if not 1 <= number <= len(self.steps):
            raise UserError(f"there is no step {number}: they go from 1 to {len(self.steps)}")
        return self.steps[number - 1]

    def print_steps(self) -> None:
        for step in self.steps:
            print(f"{'>' if step is self.next_step else ' '} {step.number}: {step.header.text.strip()}")

    def _step_at(self, offset: int) -> Step | None:
        return self.step(number) if 1 <= (number := self._done + offset) <= len(self.steps) else None

    @property
    def current_step(self) -> Step | None:
        """The step that was run last."""
        return self._step_at(0)

    @property
    def next_step(self) -> Step | None:
        return self._step_at(1)

    @property
    def last_step(self) -> Step | None:
        """The step before the current one."""
        return self._step_at(-1)

    @property
    def current_step_no(self) -> int | None:
        return self.current_step.number if self.current_step else None

    @property
    def next_step_no(self) -> int | None:
        return self.next_step.number if self.next_step else None

    @property
    def last_step_no(self) -> int | None:
        return self.last_step.number if self.last_step else None

    @property
    def left_step_count(self) -> int:
        return len(self.steps) - self._done

    @property
    def is_started(self) -> bool:
        return self._done > 0

    @property
    def is_inprogress(self) -> bool:
        return self.is_started and not self.is_finished

    @property
    def is_finished(self) -> bool:
        return not self.left_step_count

    @property
    def vars(self) -> dict[str, Any]:
        return self.sql_processor.variables

    @property
    def list_vars(self) -> dict[str, list[Any]]:
        return self.sql_processor.context.list_vars

    @property
    def templates(self) -> dict[str, str]:
        return self.sql_processor.templates

    @property
    def tempviews(self) -> list[str]:
        return self._open_backend().temp_tables()

    def add_vars(self, values: Mapping[str, Any]) -> None:
        """Set variables, now and after a restart."""
        self.sql_processor.add_vars(values)
        self._vars |= values

    def set_vars(self, values: Mapping[str, Any]) -> None:
        """Replace all the variables, now and after a restart."""
        self.sql_processor.set_vars(values)
        self._vars = dict(values)

    def showdf(self, table: str) -> None:
        """Print the first rows of a temp view or a table."""
        source = self.backend.engine.view_sql(table) if table in self.tempviews else table
        self._open_backend().exec_sql(f"select * from {source}").show()

    def sql(self, query: str) -> ResultTable:
        """Run SQL, with the job's templates, variables and calls filled in."""
        return self._open_backend().exec_sql(self.sql_processor.expanded(query))

    def native_sql(self, query: str) -> Any:
        """Run SQL as it is. On Spark this gives a DataFrame."""
        return self._open_backend().exec_native_sql(query)

    def report(self, verbose: bool = True) -> None:
        """Print what each step has done, with its SQL if `verbose`."""
        print(self.sql_processor.report_text(with_sql=verbose))

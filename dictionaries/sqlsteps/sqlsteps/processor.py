"""Easy SQL's class for running a job from Python."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from sqlsteps.backend import Backend
from sqlsteps.context import RUNNER_VARIABLES
from sqlsteps.engines.opening import job_engine
from sqlsteps.functions import CommonFunctions, FunctionRun
from sqlsteps.modelling import ModelFunctions
from sqlsteps.parsing import SqlJob, parse_job
from sqlsteps.partitions import PartitionFunctions
from sqlsteps.runs import JobParts
from sqlsteps.steps import STEP_RUNNERS
from sqlsteps.templates import TemplateFiller, template_text

# Every kind of step, and every built-in function.
ALL_PARTS = JobParts(STEP_RUNNERS, FunctionRun, TemplateFiller, [CommonFunctions, PartitionFunctions, ModelFunctions])


class SqlProcessor(FunctionRun):
    """A job, ready to run on a Backend, a URL, a connection or a SparkSession.

    A Backend is the caller's to `clean`. With anything else, `run` cleans up.

    >>> job = SqlProcessor("sqlite://", "-- target=variables\\nselect ${n} + 1 as m", variables={"n": 1})
    >>> job.run(report=False)
    [step 1 (variables): succeeded]
    >>> job.variables["m"]
    '2'
    """

    def __init__(
        self,
        backend: Any,
        sql: str | SqlJob,
        extra_cols: Mapping[str, str] | Iterable[Any] | None = None,
        variables: Mapping[str, Any] | None = None,
        templates: Mapping[str, str] | None = None,
        includes: Mapping[str, str] | None = None,
        base_dir: Path | str | None = None,
    ) -> None:
        job = parse_job(sql, folder=Path(base_dir or ""), includes=includes) if isinstance(sql, str) else sql
        self.owns_backend = not isinstance(backend, Backend)
        engine = job_engine(job, backend) if self.owns_backend else backend.engine
        super().__init__(engine, job, ALL_PARTS, variables or {})
        self.backend = self.backend if self.owns_backend else backend
        pairs: Iterable[Any] = extra_cols.items() if isinstance(extra_cols, Mapping) else extra_cols or ()
        self.extra_cols = dict((pair.name, pair.value) if hasattr(pair, "value") else pair for pair in pairs)
        self.templates = self.context.templates
        for name, text in (templates or {}).items():
            self.templates[name.lower()] = template_text(text, self.engine.dialect)

    @property
    def variables(self) -> dict[str, Any]:
        return {name: value for name, value in self.context.vars.items() if name not in RUNNER_VARIABLES}

    def add_vars(self, values: Mapping[str, Any]) -> None:
        self.context.add_vars(values)

    def set_vars(self, values: Mapping[str, Any]) -> None:
        self.context.set_vars(values)

    def register_funcs(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        self.own_functions |= functions

    def register_udfs(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        self.own_udfs |= functions

    def register_udfs_from_pyfile(self, file: Path | str) -> None:
        self.own_udfs |= self.file_functions(file, own_only=True)

    def stop(self) -> None:
        if self.owns_backend:
            self.backend.clean()
        else:
            super().stop()

"""What a running job knows: its variables, templates and functions."""

import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from difflib import get_close_matches
from typing import Any, Self

from utils.errors import UserError
from utils.secrets import Secrets

# The variables that the runner sets, for jobs to pass to functions.
RUNNER_VARIABLES = ("__step__", "__context__", "__backend__", "__config__", "__dry_run__")
# The variables that the runner itself reads, but for those of partitions.
SPECIAL_VARIABLES = """save_mode __save_mode__ __create_output_table__ __create_hive_table__ __no_check__ __no_log__
    __no_cache__ __skip_all__ __exception_handler__ __dry_run_verify_output_schema__
    __dry_run_verify_output_schema_type__""".split()
# The two names of the variable that says whether outputs append.
SAVE_MODE_VARIABLES = ("__save_mode__", "save_mode")


class NullText(str):
    """The text `None`, as an argument gets it for a NULL variable. Built-in functions take it for NULL."""


def value_text(value: object) -> str:
    """Write a value as `str` does, but a decimal always in full.

    >>> value_text(Decimal("0E-8")), value_text(None)
    ('0.00000000', 'None')
    """
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def shown_value(value: object) -> str:
    """Write a value so that text can be told from a number.

    >>> print(shown_value(1), shown_value("1"))
    1 '1'
    """
    return repr(value) if isinstance(value, str) else value_text(value)


def refuse_misspelt_special(name: str) -> None:
    """Fail on a name such as `__savemode__`, as the output that was to append would then overwrite."""
    if name.startswith("_") and name not in SPECIAL_VARIABLES and not name.startswith("__partition__"):
        close = get_close_matches(name, SPECIAL_VARIABLES, 1, 0.85)
        if meant := "__partition__COLUMN" if name.startswith(("__partition", "_partition__")) else "".join(close):
            raise UserError(f"{name} is not a special variable", f"Did you mean {meant}?")


class JobContext:
    """A job's variables, templates and functions. Functions get it as `${__context__}`."""

    def __init__(self) -> None:
        self.vars: dict[str, Any] = {}
        self.list_vars: dict[str, list[Any]] = {}
        self.templates: dict[str, str] = {}
        self.functions: dict[str, Callable[..., Any]] = {}
        self.secrets = Secrets()
        self._listed_last: set[str] = set()

    @property
    def vars_context(self) -> Self:
        return self

    def add_vars(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            refuse_misspelt_special(name.lower())
            if name.lower() in SAVE_MODE_VARIABLES:
                self.vars.pop(name.lower(), None)  # so that the one set last comes last
            self.vars[name.lower()] = value
            self._listed_last.discard(name.lower())
            self.secrets.notice(name, value)

    def set_vars(self, values: Mapping[str, Any]) -> None:
        """Replace all of the job's own variables."""
        self.vars = {name: self.vars[name] for name in RUNNER_VARIABLES if name in self.vars}
        self.add_vars(values)

    def add_list_vars(self, values: Mapping[str, list[Any]]) -> None:
        for name, items in values.items():
            self.list_vars[name.lower()] = items
            self._listed_last.add(name.lower())

    def is_list(self, name: str) -> bool:
        """Tell whether a name, as an argument, means a list. A name that is both means what was set last."""
        return name in self.list_vars and (name in self._listed_last or name not in self.vars)

    def is_on(self, *names: str) -> bool:
        """Tell whether any of these switches is true."""
        return any(self.vars.get(name) in (True, "true", "True", "TRUE", "1") for name in names)

    def call(self, name: str, arguments: Sequence[object]) -> Any:
        if name not in self.functions:
            close = get_close_matches(name, self.functions, 1, 0.8)
            remedy = f"Did you mean {close[0]}?" if close else "Give the file that defines it with --functions."
            raise UserError(f"unknown function {name}", remedy)
        return call_function(name, self.functions[name], arguments)


def call_function(name: str, function: Callable[..., Any], arguments: Sequence[object]) -> Any:
    """Call a job's function, and turn what it raises into an error that says where."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    with raised_by(name, code.co_filename if code else ""):
        return function(*arguments)


@contextmanager
def raised_by(name: str, file: str) -> Iterator[None]:
    """Turn what a user's code raises into an error that names the last line of a file that it reached."""
    try:
        yield
    except (UserError, BrokenPipeError):
        raise
    except Exception as error:
        # The first two frames are this one and the block's, which in a script are in the user's file too.
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__)[2:] if frame.filename == file]
        place = f" at {file}:{lines[-1]}" if lines else ""
        raise UserError(f"{name} raised {type(error).__name__}{place}: {error}") from error

"""Starts `jod`, and turns errors into messages and exit statuses."""

import gc
import os
import sys
from collections.abc import Sequence

from jodpy.errors import NO_SUCH_FILE, JodError

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports those signals


def execute(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        from jodpy.cli.commands import dispatch  # in here, since Ctrl-C most often comes while Typer loads

        return dispatch(arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except JodError as error:
        return _fail(error)
    except OSError as error:
        cause = NO_SUCH_FILE if isinstance(error, FileNotFoundError) else error.strerror or str(error)
        return _fail(JodError(cause[:1].lower() + cause[1:], place=str(error.filename or "")))
    except UnicodeEncodeError as error:
        return _fail(JodError(f"{error.object[:60]!r} is not UTF-8 text", "Set your terminal to UTF-8."))
    except MemoryError:
        return _fail(JodError("there is not enough memory"))


def _fail(error: JodError) -> int:
    from jodpy.cli import output

    output.error(str(error))
    return error.exit_code


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":  # a bare C locale, in which no name with an accent would be text
        os.environ["PYTHONUTF8"] = "1"  # for the processes that this one starts
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller, as with `>&-`
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    # A command makes many small objects and few cycles, so the collector's usual pace only costs time.
    gc.set_threshold(100_000)
    status = execute(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError as error:
        # Python flushes again as it exits, which would print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        is_closed = isinstance(error, BrokenPipeError)
        status = _PIPE_CLOSED if is_closed else _fail(JodError(f"cannot write the output: {error.strerror}"))
    gc.freeze()  # so that Python does not go through them all again as it exits
    sys.exit(status)

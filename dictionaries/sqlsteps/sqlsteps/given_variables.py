"""Checks the variables that a job is started with against those that it reads."""

import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches

from utils.errors import UserError

from sqlsteps.context import SPECIAL_VARIABLES
from sqlsteps.parsing import SqlJob


def unread_variables(job: SqlJob, given: Collection[str], texts: Collection[str] = ()) -> Iterator[str]:
    r"""Give a warning for each variable that nothing reads, or fail if it looks like a slip for one that is read.

    `texts` are the templates and values that come from outside the job, which may name variables too.

    >>> from sqlsteps.parsing import parse_job
    >>> list(unread_variables(parse_job("-- target=log.a\nselect ${least:1}"), ["least", "day"]))
    ['the job does not read the variable day']
    """
    text = "\n".join([*(f"{step.header.text}\n{step.body}" for step in job.steps), *texts]).lower()
    read, names = {*re.findall(r"\{\s*(\w+)", text), *SPECIAL_VARIABLES}, [name.lower() for name in given]
    # Any other variable that is missing is an error of its own.
    optional = {*re.findall(r"\$\{\s*(\w+)\s*:", text), *SPECIAL_VARIABLES}
    optional |= {name for step in job.steps for name in re.findall(r"\$\{\s*(\w+)", step.header.text.lower())}
    if "__context__" in read or re.search(r"\$\{\w*\$\{", text):  # a function or a computed name may read any
        read |= {name for name in names if not get_close_matches(name, optional, 1, 0.85)}
    for name in (name for name in names if name not in read and not name.startswith("__partition__")):
        if close := get_close_matches(name, optional.difference(names), 1, 0.8):
            raise UserError(f"the job does not read the variable {name}", f"Did you mean {close[0]}?")
        yield f"the job does not read the variable {name}"

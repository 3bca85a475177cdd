"""Finds the commands that start a Python which ignores `PYTHONPATH`, and so would not find the carried code."""

import re
from collections.abc import Iterator

from jodpy.errors import Refusal
from jodpy.link.carry.doubts import is_waived
from jodpy.link.carry.packages import CarriedSet

_ISOLATING = re.compile(r"-[BOPSbdqsuv]*[IE][BEIOPSbcdmqsuv]*")


def isolated_children(carried: CarriedSet) -> Iterator[Refusal]:
    if not carried.is_shared:
        return
    for statement in (statement for statement in carried.statements if not is_waived(statement)):
        words = [word for _, text in statement.syntax.strings() for word in text.split()]
        is_python = any(word in ("-m", "-c") or word.endswith(".py") for word in words) or "sys" in statement.code
        if is_python and (option := next(filter(_ISOLATING.fullmatch, words), None)):
            cause = f"a Python that is started with `{option}` would not find the code in the script"
            waiver = f"If it needs none of your modules, say so with `--declare '{statement.place()} uses'`."
            yield statement.refusal(cause, f"Leave that option out. {waiver}")

"""Code that depends on which module it is in, in ways that one flat file cannot keep."""

import re

from jodpy.link.computed_imports import is_stored
from jodpy.program.graph import Statement
from jodpy.program.loader import Loader
from jodpy.source.model import OWN_MODULE_TEST

_WARNING_FILTER = re.compile(r"""filterwarnings\([^()]*module\s*=\s*(?:r?["']\^?([\w\\.]*\w)|__name__)""")
_BESIDE_SOURCE = re.compile(r"dirname\(.*\bget(source|abs)?file\(|\bget(source|abs)?file\(.*\.(parent|with_name)")
_CALLERS_MODULE = re.compile(r"""f_globals(\[|\.get\()["']__name__|\bgetmodule\(""")
_UNLESS = "If it does not matter here, put `# jod: uses` on the statement."


def refuse_hopeless(loader: Loader, statement: Statement) -> None:
    code, unit = statement.code, statement.unit
    if OWN_MODULE_TEST in statement.detail.traits:
        own_name = any(ref.chain[0] == "__name__" for ref in statement.detail.refs) and not unit.is_entry
        if own_name or "getmembers" in code:
            raise statement.refusal(
                "this picks out a module's own definitions by `__module__`, which in a script is the same for all",
                f"List the definitions by name. {_UNLESS}",
            )
    found = _WARNING_FILTER.search(code) if "filterwarnings" in code else None
    if found and (is_stored(loader, unit, found[1].replace("\\", "")) if found[1] else not unit.is_entry):
        raise statement.refusal(
            "this filters the warnings of a stored module by its name, which they will not have in a script",
            f"Filter by category or message. {_UNLESS}",
        )
    if "getLogger(" in code and _CALLERS_MODULE.search(code):
        raise statement.refusal(
            "this names a logger after its caller's module, which in a script is the same for all",
            f"Let the caller pass its `__name__`. {_UNLESS}",
        )
    if "file(" in code and _BESIDE_SOURCE.search(code) and statement.part.declared("beside") is None:
        raise statement.refusal(
            "this looks beside a definition's source file, and the script will be somewhere else",
            "If what it looks for will sit beside the script, put `# jod: beside` on it.",
        )

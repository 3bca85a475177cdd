"""The `interactives` mod."""

import getpass
import sys

from utils.errors import UserError
from utils.secrets import SECRET_NAME

from flows.entries import Entry, mod
from flows.values import text_of


@mod(fields=["prompt", "var"], verbatim=["prompt"])
def interactives_mod(entry: Entry) -> None:
    """Print `prompt`, and read one line into `var`. A terminal does not show a password as it is typed."""
    prompt = text_of(entry.fields.get("prompt"))
    on_terminal = bool(sys.stdin and sys.stdin.isatty())
    if on_terminal and SECRET_NAME.search(entry.path("var")):
        try:
            line = getpass.getpass(prompt) + "\n"
        except EOFError:
            line = ""
    else:
        print(prompt, end="" if on_terminal else "\n", file=sys.stderr, flush=True)
        line = sys.stdin.readline() if sys.stdin else ""
    if not line:
        raise UserError("the input ended before this prompt was answered")
    entry.store(line.removesuffix("\n").removesuffix("\r"))

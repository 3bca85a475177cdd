"""A real terminal IPython that takes one JSON request a line, and answers with what the cell printed."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout

from IPython.terminal.interactiveshell import TerminalInteractiveShell

if __name__ == "__main__":
    shell = TerminalInteractiveShell.instance(simple_prompt=True)
    for line in sys.stdin:
        request = json.loads(line)
        if request.get("complete"):
            answer = shell.complete("", request["code"], len(request["code"]))[1]
        else:
            with redirect_stdout(io.StringIO()) as text, redirect_stderr(text):
                result = shell.run_cell(request["code"], store_history=request["history"])
            answer = {"ok": result.success, "text": text.getvalue(), "html": "", "next_input": shell.rl_next_input}
            shell.rl_next_input = None
        print(json.dumps(answer), flush=True)

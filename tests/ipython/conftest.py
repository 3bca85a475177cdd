"""Real IPython sessions, each in a process of its own: the terminal shell, and ipykernel over its sockets."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

import jodpy

# Starting a process for each test would be slow. This leaves a session as if it had just started.
FRESH = """
import decimal, os, sys
decimal.setcontext(decimal.Context())
shell = get_ipython()
if module := sys.modules.get("jodpy.ipython.session"):
    for each in module._sessions.values():
        each.shell and shell.events.unregister("post_run_cell", each._after_cell)
    module._sessions.clear()
shell.extension_manager.loaded.discard("jodpy")
shell.magics_manager.magics["line"].pop("jod", None)
shell.magics_manager.magics["cell"].pop("jod", None)
shell.compile.reset_compiler_flags()
os.environ["JOD_HOME"] = {home!r}
os.chdir({folder!r})
shell.reset(new_session=True)
"""


class Prompt:
    def run(self, code, ok=True, history=True):
        """Run a cell. `ok=None` accepts either outcome."""
        answer = SimpleNamespace(**self.execute(textwrap.dedent(code).strip("\n"), history))
        answer.text = re.sub(r"\x1b\[[\d;]*m", "", answer.text)
        assert ok in (None, answer.ok), answer.text
        return answer

    def value(self, expression):
        """Its `repr`."""
        return self.run(f"print(repr(({expression})))").text.strip()

    def restart(self):
        self.run(FRESH.format(home=os.environ["JOD_HOME"], folder=os.getcwd()), history=False)
        return self


class Terminal(Prompt):
    def __init__(self, environment):
        command = [sys.executable, str(Path(__file__).with_name("terminal_shell.py"))]
        self.process = subprocess.Popen(command, stdin=-1, stdout=-1, text=True, env=environment)

    def _ask(self, **request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def execute(self, code, history):
        return self._ask(code=code, history=history)

    def complete(self, code):
        return self._ask(code=code, complete=True)

    def close(self):
        self.process.communicate(timeout=60)


class Kernel(Prompt):
    def __init__(self, environment):
        from jupyter_client.manager import start_new_kernel

        self.manager, self.client = start_new_kernel(startup_timeout=180, env=environment)

    def execute(self, code, history):
        texts, pages = [], []

        def take(message):
            content = message["content"]
            data = content.get("data", {})
            texts.extend([content.get("text", ""), "\n".join(content.get("traceback", ()))])
            texts.extend([data["text/plain"] + "\n"] if data else [])
            pages.append(data.get("text/html", ""))

        reply = self.client.execute_interactive(
            code, store_history=history, output_hook=take, timeout=120, stop_on_error=False
        )["content"]
        payloads = {each["source"]: each for each in reply.get("payload", ())}
        texts.append(payloads.get("page", {}).get("data", {}).get("text/plain", ""))
        next_input = payloads.get("set_next_input", {}).get("text")
        return {"ok": reply["status"] == "ok", "text": "".join(texts), "html": "".join(pages), "next_input": next_input}

    def complete(self, code):
        return self.client.complete(code, reply=True, timeout=120)["content"]["matches"]

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


@pytest.fixture(scope="session")
def ipython_environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ipython")
    path = os.pathsep.join([str(Path(jodpy.__file__).parent.parent), os.environ.get("PYTHONPATH", "")]).rstrip(
        os.pathsep
    )
    return os.environ | {"IPYTHONDIR": str(folder), "JUPYTER_DATA_DIR": str(folder), "PYTHONPATH": path}


@pytest.fixture(scope="session")
def _terminal(ipython_environment):
    started = Terminal(ipython_environment)
    yield started
    started.close()


@pytest.fixture(scope="session")
def _kernel(ipython_environment):
    started = Kernel(ipython_environment)
    yield started
    started.close()


@pytest.fixture
def terminal(_terminal):
    return _terminal.restart()


@pytest.fixture
def kernel(_kernel):
    return _kernel.restart()


@pytest.fixture(params=["terminal", pytest.param("kernel", marks=pytest.mark.engine)])
def prompt(request):
    """Each kind of session in turn, with the extension not yet loaded. The second sweep is left to the long run."""
    return request.getfixturevalue(request.param)

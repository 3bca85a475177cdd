"""settings.yml: the executors, and defaults for the entries of each mod."""

import os
from pathlib import Path
from typing import Any

from utils.errors import UserError
from utils.packages import built_in

from flows.console import Console
from flows.executors import Executor
from flows.outline import mapping_of, no_such
from flows.reading import read_yaml
from flows.remote import RemoteExecutor
from flows.values import text_of

# The types of executor. `jod mls --define EXECUTORS=local` builds a script without SSH.
EXECUTORS = {"local": Executor, "remote": RemoteExecutor}


class Settings:
    """The checked content of a settings file, which may also be given as such. Executors are made when asked for."""

    def __init__(self, source: str | Path | dict[str, Any] | None, console: Console) -> None:
        if isinstance(source, dict):
            content, file = source, "the settings"
        else:
            file = str(source or "settings.yml")
            content = read_yaml(file) if source or os.path.exists(file) else {}
        self.file, self.console = file, console
        etl = mapping_of(content.get("etl"), f"{file}: etl")
        # Passing over a misspelt key here would run remote commands on this machine.
        if "executor" not in etl and (etl or "executor" in content):
            raise UserError("the default executor must be given as `etl: {executor: NAME}`", place=file)
        self.default = etl.get("executor")
        self.described = self.sections(content, "executors")
        self.mods = self.sections(content, "mods")
        self.executors: dict[str | None, Executor] = {None: Executor(console, {})}
        console.secrets.notice("", content)

    def sections(self, content: dict[str, Any], key: str) -> dict[str, dict[str, Any]]:
        found = mapping_of(content.get(key), f"{self.file}: {key}")
        return {name: mapping_of(value, f"{self.file}: {key}.{name}") for name, value in found.items()}

    def executor(self, name: object = None) -> Executor:
        """The executor of a name, or the default one."""
        name = text_of(name or self.default) or None
        if name not in self.executors:
            if name not in self.described:
                raise UserError(no_such("executor", str(name), self.described), f"Describe it in {self.file}.")
            place = f"{self.file}: executors.{name}"
            if (kind := self.described[name].get("type")) not in ("local", "remote"):
                raise UserError("`type` must be local or remote", place=place)
            try:
                self.executors[name] = built_in(EXECUTORS, kind, "EXECUTORS")(self.console, self.described[name])
            except UserError as error:
                raise UserError(error.cause, error.remedy, place) from None
        return self.executors[name]

    def close(self) -> None:
        for executor in self.executors.values():
            executor.close()

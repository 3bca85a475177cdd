"""Finds and renders templates. A user's file of the same name replaces a shipped one."""

import traceback
from collections.abc import Sequence
from pathlib import Path

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from jodpy import __version__
from jodpy.errors import JodError
from jodpy.literate.listing import GUTTER, Run, Style, rows_html, rows_of, wrapped
from jodpy.literate.pictures import data_url
from jodpy.literate.prose import breakable
from jodpy.resources import shipped_folder


class Templates:
    def __init__(self, folders: Sequence[Path]) -> None:
        shipped = shipped_folder("docs_templates")
        self.folders = [*folders, shipped]
        # `{% extends "built-in/section.html" %}` lets a replacement change one block of the original.
        # Templates that were written for 0.2.0 say `shipped/`.
        originals = jinja2.PrefixLoader(dict.fromkeys(["built-in", "shipped"], jinja2.FileSystemLoader(shipped)))
        self.environment = SandboxedEnvironment(  # a cloned project may bring its own templates
            loader=jinja2.ChoiceLoader([jinja2.FileSystemLoader(self.folders, encoding="utf-8-sig"), originals]),
            autoescape=jinja2.select_autoescape(["html"]),
            undefined=jinja2.StrictUndefined,
            extensions=["jinja2.ext.do"],
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self.environment.globals |= {
            "asset": lambda name: data_url(name, self.read(name)),
            "gutter": GUTTER,
            "run": _run,
            "typeset": lambda rows, place="": rows_html(rows),
            "version": __version__,
        }
        self.environment.filters |= {"rows": rows_of, "wrapped": wrapped, "breakable": breakable}

    def render(self, name: str, **values: object) -> str:
        try:
            # An argument that was not in the locale's encoding holds surrogates.
            return self.environment.get_template(name).render(values).encode(errors="replace").decode()
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if any(map(Path(frame.filename).is_relative_to, self.folders[:-1]))]
            if not own and not isinstance(error, UnicodeDecodeError):
                raise
            place = f"{own[-1].filename}:{own[-1].lineno}" if own else "a template"
            cause = f"there is no file {error}" if isinstance(error, jinja2.TemplateNotFound) else str(error)
            raise JodError(cause, "Mend the template, or remove it to use the built-in one.", place) from None

    def replacements(self) -> bytes:
        """The content of the user's own templates, after the version that stands for the shipped ones."""
        files = (file for folder in self.folders[:-1] for file in sorted(folder.glob("*")) if file.is_file())
        return __version__.encode() + b"".join(file.read_bytes() for file in files)

    def read(self, name: str) -> bytes:
        """A font or image beside the templates."""
        for folder in self.folders:
            if (folder / name).is_file() and (folder / name).resolve().is_relative_to(folder.resolve()):
                return (folder / name).read_bytes()
        raise jinja2.TemplateNotFound(name)


def _run(text: object, style: str = "", link: str = "") -> Run:
    return Run(str(text), Style(style, link))

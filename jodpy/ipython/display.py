"""Shows results in a session: as HTML with a plain text twin in a notebook, and as text in a terminal."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from html import escape
from typing import TYPE_CHECKING, Any

from jodpy.api.putting import PutReport
from jodpy.cli import output
from jodpy.ipython.session import Session, session_for

if TYPE_CHECKING:
    from jodpy.ipython.fetching import Got

# Notebooks read `$...$` in HTML as mathematics unless they are told not to.
_BLOCK = '<div class="tex2jax_ignore mathjax_ignore">{}</div>'


def is_notebook(shell: Any) -> bool:
    return hasattr(shell, "kernel")


@contextmanager
def screen_of(shell: Any) -> Iterator[None]:
    """Within the block, the tables and code that commands print go to the notebook, if there is one."""
    token = output.screen.set(_Notebook() if is_notebook(shell) else None)
    try:
        yield
    finally:
        output.screen.reset(token)


class _Notebook:
    def source(self, code: bytes, language: str) -> None:
        text = harmless(code.decode(errors="replace"))
        self._show(text, markdown_html(text) if language == "markdown" else code_html(text, language))

    def table(self, rows: Iterable[Sequence[object]], headings: Sequence[str]) -> None:
        if rows := list(rows):
            self._show(_printed(lambda: output.table(rows, headings)), table_html(rows, headings))

    def _show(self, text: str, html: str) -> None:
        from IPython.display import display

        display({"text/plain": text, "text/html": html}, raw=True)  # type: ignore[no-untyped-call]


def harmless(text: str) -> str:
    """Without the characters that would steer a terminal."""
    return _printed(lambda: output.line(text.replace("\r\n", "\n")))


def _printed(show: Callable[[], None]) -> str:
    with screen_of(None), redirect_stdout(io.StringIO()) as text:
        show()
    return text.getvalue().rstrip("\n")


# ---- HTML ----


def table_html(rows: Iterable[Sequence[object]], headings: Sequence[str] = ()) -> str:
    head = "".join(f'<th style="text-align:left">{escape(heading)}</th>' for heading in headings)
    body = "".join(f"<tr>{''.join(map(_cell_html, row))}</tr>" for row in rows)
    return _BLOCK.format(f"<table>{head and f'<thead><tr>{head}</tr></thead>'}<tbody>{body}</tbody></table>")


def _cell_html(value: object) -> str:
    text = _cell_text(value)
    if text.strip(" %").replace(",", "").replace(".", "", 1).isdigit():
        return f'<td style="text-align:right">{escape(text.strip())}</td>'
    return f'<td style="text-align:left;white-space:pre-wrap">{escape(text)}</td>'


def _cell_text(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {item}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_cell_text, value))
    return f"{value:.1f}" if isinstance(value, float) else "" if value is None else str(value)


def code_html(code: str, language: str = "python") -> str:
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import TextLexer, find_lexer_class_by_name
    from pygments.util import ClassNotFound

    try:
        lexer = find_lexer_class_by_name(language)()
    except ClassNotFound:
        lexer = TextLexer()
    # The colours are for a light ground, so it is set even in a dark theme.
    formatter = HtmlFormatter(noclasses=True, prestyles="color:#000;background:#f8f8f8;padding:0.5em")
    return _BLOCK.format(highlight(code, lexer, formatter))


def markdown_html(text: str) -> str:
    """Raw HTML stays text, and images are not loaded: a document may be a stranger's."""
    from markdown_it import MarkdownIt

    def fence(_renderer: object, tokens: Any, index: int, *_: object) -> str:
        return code_html(tokens[index].content, (tokens[index].info.split() or ["text"])[0])

    markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
    markdown.add_render_rule("fence", fence)
    return _BLOCK.format(markdown.render(text))


# ---- the results of the functions ----


def show_results(shell: Any) -> None:
    """Have a notebook show what jodpy's functions return as tables and code."""
    formatter = shell.display_formatter.formatters["text/html"]
    for kind in (list, tuple):
        previous = formatter.for_type(kind)
        if not isinstance(previous, _ResultPrinter):
            formatter.for_type(kind, _ResultPrinter(previous))


class _ResultPrinter:
    """Results are named tuples and lists of them. All other lists and tuples look as they did."""

    def __init__(self, previous: Callable[[Any], Any] | None) -> None:
        self.previous = previous

    def __call__(self, value: Any) -> Any:
        if _is_result(value):
            return _result_html(value)
        if type(value) is list and value and all(map(_is_result, value)):
            return table_html(value, value[0]._fields)
        own = getattr(value, "_repr_html_", None)
        return self.previous(value) if self.previous else own() if own else None


def _is_result(value: object) -> bool:
    return type(value).__module__.startswith("jodpy.") and hasattr(value, "_fields")


def _result_html(result: Any) -> str:
    fields = result._asdict()
    long = [code_html(fields.pop("text"))] if "text" in fields else []
    if "document" in fields:
        long.append(markdown_html(fields.pop("document")))
    tables = [key for key, field in fields.items() if isinstance(field, list) and field and _is_result(field[0])]
    long += [table_html(rows := fields.pop(key), rows[0]._fields) for key in tables]
    long += [_result_html(fields.pop(key)) for key, field in list(fields.items()) if _is_result(field)]
    shown = [(key.replace("_", " "), field) for key, field in fields.items() if _cell_text(field)]
    return table_html(shown) + "".join(long)


# ---- put and get ----


def report_put(report: PutReport) -> None:
    output.table((stored.outcome, stored.name) for stored in report.stored)
    for note in report.notes:
        output.line(f"note: {note}")
    changed = sum(stored.outcome != "unchanged" for stored in report.stored)
    total = f"{output.count(changed, report.stored[0].kind)} stored (revision {report.revision})"
    output.line(f"{report.dictionary}: {total if report.revision else 'nothing changed'}")


def report_got(session: Session, got: "Got") -> None:
    for note in got.notes:
        output.line(f"note: {note}")
    output.line(f"defined {', '.join(got.defined) or 'nothing'}")
    if got.replaced:
        output.line(f"replaced {', '.join(got.replaced)}")
    if session.shell:
        _show_stored_source(session.shell)


def _show_stored_source(shell: Any) -> None:
    """`inspect` finds the source of a fetched function, but not that of a class or a value."""
    if getattr(shell.inspector, "shows_stored_source", False):
        return

    class Inspector(shell.inspector_class):  # type: ignore[misc]
        shows_stored_source = True

        def info(self, obj: object, oname: str = "", info: object = None, detail_level: int = 0) -> Any:
            found = super().info(obj, oname=oname, info=info, detail_level=detail_level)
            fetched = session_for(shell.user_global_ns).fetched.get(oname)
            if detail_level and fetched and fetched.value is obj and fetched.source:
                found.update(source=harmless(fetched.source), file=f"jod:{fetched.word}")
            return found

    shell.inspector_class = shell.inspector.__class__ = Inspector  # %colors makes a new one

"""What the analyser knows about a module.

Offsets count characters in the module's decoded text, whose newlines are all `\\n`. The types
are tuples so that the index can hold them as JSON.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

# Raise this when the analyser's output changes: every index is then rebuilt from the text.
ANALYSER_VERSION = 26

# Flags of a Ref or an Import. Plain integers, because enum.Flag is too slow for every name.
READ = 1 << 0
STORE = 1 << 1  # the last link of the chain is assigned
DELETE = 1 << 2  # the last link of the chain is deleted
LATE = 1 << 3  # runs when a function is called, not when the module loads
GUARDED = 1 << 4  # under `except NameError` or a version test, so the name may not exist
OPTIONAL = 1 << 5  # under `except ImportError` or the like, so the import may fail
LAZY = 1 << 6  # in an annotation that is evaluated only on request
WEAK = 1 << 7  # never evaluated: follows a rename, but needs nothing
PINNED = 1 << 8  # cannot be rewritten, so the word must keep its name
DOTTED = 1 << 9  # a value pattern, which would capture if it lost its dot
QUOTED = 1 << 10  # inside an f-string or a string annotation
SUPPLIED = 1 << 11  # surely bound earlier in the same part
LOCAL = 1 << 12  # a function's local that only imports bind
NESTED = 1 << 13  # an import inside a block
ALONE = 1 << 14  # an import whose lines can go without leaving its block empty
UNUSED = 1 << 15  # an import whose name the module never reads
ALIASED = 1 << 16  # an import with `as`
CAUGHT = 1 << 17  # under a handler for more than ImportError, so that any failure of an import shows
DELAYED = 1 << 18  # in a generator expression that later statements may read
DEFERRED = 1 << 19  # LAZY only from Python 3.14: older versions evaluate this annotation at once
IN_TEMPLATE = 1 << 20  # inside a t-string, which keeps the source text of each field

# Attributes through which code can get at modules, files or frames, whatever object they are read from.
REFLECTIVE_ATTRIBUTES = frozenset(
    """__globals__ __builtins__ f_globals f_locals f_back tb_frame gi_frame cr_frame ag_frame f_code co_filename
    co_names co_code co_consts co_firstlineno __module__ __file__ __path__ __spec__ __loader__ __package__ __cached__
    __name__ __qualname__ co_name co_qualname __annotations__ __subclasses__
    __dataclass_fields__ __forward_arg__ to_pickle to_hdf""".split()
)
LOGGING_METHODS = frozenset("debug info warning warn error exception critical fatal log".split())
# Methods by which a library's object may evaluate a string among its caller's names.
EVALUATING_METHODS = frozenset("query eval sql execute executemany table view from_query from_formula".split())


class Ref(NamedTuple):
    """One occurrence of a global name, with the attributes that follow it."""

    chain: Sequence[str]  # `os.path.join` is ("os", "path", "join")
    spans: Sequence[int]  # start and end of `os`, then of `os.path`, and so on
    flags: int
    scope: int  # index into Detail.scopes
    after: int  # end of the call or subscript that the chain heads, else 0


class Import(NamedTuple):
    """One name of an import statement."""

    module: str  # absolute; keeps its leading dots if it reaches above the top package
    name: str  # "" for `import module`
    alias: str  # the name that it binds
    start: int  # of the whole statement
    end: int
    flags: int
    scope: int  # where the alias is bound; 0 is the module

    @property
    def last_name(self) -> str:
        """Of the word or the module that it imports."""
        return self.name or self.module.rpartition(".")[2]


class Definition(NamedTuple):
    """A `def` or `class` that binds a global."""

    ref: int  # index of the Ref for its name
    start: int  # of the line with its first decorator
    end: int  # of its last line
    is_class: bool


class Clue(NamedTuple):
    """Syntax that may be reflection although it names no global. program/reflection.py decides."""

    # attribute `f.__globals__`, store `f.__module__ = x`, method `df.query(x)`, variable "n > @LIMIT", string "a.b.c"
    kind: str
    text: str  # the attribute's, method's or variable's name, or the string as a template
    start: int  # of the attribute with its owner, the call, or the string
    end: int


class Scope(NamedTuple):
    parent: int
    is_class: bool
    is_function: bool
    names: Sequence[str]


class Detail(NamedTuple):
    """What is needed of a part only once it is kept."""

    refs: Sequence[Ref]
    scopes: Sequence[Scope]
    imports: Sequence[Import]  # those that are not in Part.imports
    definitions: Sequence[Definition]
    clues: Sequence[Clue]
    annotations: Sequence[Sequence[int]]  # start, end
    debug_fields: Sequence[Sequence[int]]  # of `{x=}`: brace, `=`, past `=` and its blanks
    branches: int  # its decisions, as McCabe's cyclomatic complexity counts them

    @classmethod
    def from_json(cls, data: list[Any]) -> "Detail":
        refs, scopes, imports, definitions, clues, *rest = data
        return cls(
            [Ref._make(row) for row in refs],
            [Scope._make(row) for row in scopes],
            [Import._make(row) for row in imports],
            [Definition._make(row) for row in definitions],
            [Clue._make(row) for row in clues],
            *rest,
        )


class Part(NamedTuple):
    """One top-level statement with its comments."""

    kind: str  # function, class, import, future, docstring, delete, main, else or statement
    start: int  # of its comments
    code: int  # of the statement
    end: int
    line: int
    active: bool  # running it may do more than bind its names
    binds: Sequence[str]  # globals that it may bind or delete at load time, imports aside
    sure: Sequence[str]  # those that it always binds, imports included
    late_binds: Sequence[str]  # globals that its functions may bind
    changes: Sequence[str]  # globals whose items, attributes or methods it plainly writes to
    imports: Sequence[Import]  # those that run at load time
    directives: Sequence[Sequence[str]]  # the words of each `# jod:` comment

    def declared(self, directive: str) -> list[str] | None:
        """The arguments of this part's `# jod: DIRECTIVE` comments; None if it has none."""
        found = [words[1:] for words in self.directives if words[0] == directive]
        return [word for words in found for word in words] if found else None


class Outline(NamedTuple):
    """What is needed of every module that a build loads."""

    parts: Sequence[Part]
    docstring: str | None
    notice: str  # copyright and licence comments
    exports: Sequence[str] | None  # `__all__`; "@io" stands for `io.__all__`
    exports_exact: bool
    lazy_annotations: bool
    error: str = ""  # why this Python cannot read it
    packages: Sequence[str] = ()  # the top-level names that it imports, at any depth

    @classmethod
    def from_json(cls, data: list[Any]) -> "Outline":
        rows, *rest = data
        for row in rows:
            row[-2] = [Import._make(imported) for imported in row[-2]]
        return cls([Part._make(row) for row in rows], *rest)


class Word(NamedTuple):
    """A top-level name with the parts that make it."""

    name: str
    kind: str  # function, class, noun or test
    line: int
    summary: str
    parts: Sequence[int]


class Method(NamedTuple):
    """A function in the body of a class that is a word. A property's accessors, or overloads, are one method."""

    name: str  # `Client.fetch`, or `Client.Config.load` in a nested class
    part: int
    line: int
    summary: str
    spans: Sequence[Sequence[int]]  # whole lines: start and end of each `def` with its comments and decorators
    branches: int

    def source(self, text: str) -> str:
        """As it stands in the module's `text`, indented."""
        return "\n\n".join(text[start:end] for start, end in self.spans) + "\n"


class Analysis(NamedTuple):
    outline: Outline
    details: Sequence[Detail]
    words: Sequence[Word]
    methods: Sequence[Method]

    @property
    def imports(self) -> list[Import]:
        """Those at any depth."""
        early = [imported for part in self.outline.parts for imported in part.imports]
        return early + [imported for detail in self.details for imported in detail.imports]

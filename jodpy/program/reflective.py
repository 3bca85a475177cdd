"""The kinds of reflection, and the outside names and the attributes that belong to each."""

from enum import Enum
from functools import cache

from jodpy.program.patterns import Pattern


class Kind(Enum):
    GLOBALS = "its module's globals"  # globals(); locals(), vars() and dir() at the top level
    EVAL = "code in a string"  # eval and exec
    CALLER_NAMES = "a library that reads its caller's names"  # df.query("a > @LIMIT"), unittest.main()
    MODULE_OBJECT = "a stored module as a value"  # getattr(module, name), vars(module), register(module)
    IMPORT = "an import by name"  # importlib, __import__, pkgutil, runpy
    MODULE_TABLE = "the table of loaded modules"  # sys.modules, inspect.getmodule
    DOTTED_NAME = "a string that names stored code"  # patch("pkg.mod.word")
    FRAME = "frames, or a function's globals"  # sys._getframe, inspect.stack, f.__globals__
    MODULE_NAME = "the name of a definition's module"  # cls.__module__, a filter of warnings by module
    LOCATION = "where a module is"  # __path__, __spec__, inspect.getfile, x.__file__
    FILE = "its file"  # the `__file__` of a stored module
    RESOURCES = "a package's data"  # importlib.resources, pkgutil.get_data
    METADATA = "a distribution's metadata"  # importlib.metadata
    BUILTINS = "the builtins"  # builtins.name = value, gettext.install
    SOURCE_TEXT = "its own source text"  # inspect.getsource; a module's name in a t-string
    DEFINITION = "a definition's name, annotations or subclasses"  # f.__name__, cls.__subclasses__


# The longest listed prefix of a dotted name decides.
_BY_NAME = {
    Kind.GLOBALS: "builtins.globals builtins.locals builtins.vars builtins.dir",
    Kind.EVAL: "builtins.eval builtins.exec",
    Kind.IMPORT: """importlib pkgutil runpy imp zipimport builtins.__import__ pytest.importorskip sys.meta_path
        sys.path_hooks pydoc pyclbr doctest modulefinder unittest.TestLoader unittest.defaultTestLoader unittest.loader
        unittest.TestProgram unittest.mock.patch mock.patch logging.config.fileConfig logging.config.dictConfig
        logging.config.listen multiprocessing.set_forkserver_preload""",
    Kind.MODULE_TABLE: "sys.modules inspect.getmodule __main__ enum.Enum._convert_ enum.IntEnum._convert_"
    " enum.IntFlag._convert_",
    Kind.FRAME: """inspect sys._getframe sys._getframemodulename sys._current_frames sys.settrace sys.setprofile
        traceback.extract_stack traceback.walk_stack traceback.format_stack traceback.print_stack
        gc.get_objects gc.get_referrers gc.get_referents sys.monitoring threading.settrace threading.setprofile
        cProfile profile trace pdb bdb dis tracemalloc logging.currentframe ctypes.pythonapi""",
    Kind.MODULE_NAME: "warnings.filterwarnings",
    Kind.LOCATION: "inspect.getfile inspect.getsourcefile inspect.getabsfile",
    Kind.RESOURCES: "importlib.resources importlib_resources pkgutil.get_data pkg_resources jinja2.PackageLoader",
    Kind.METADATA: """importlib.metadata importlib_metadata pkg_resources.get_distribution pkg_resources.require
        pkg_resources.iter_entry_points pkg_resources.DistributionNotFound""",
    Kind.BUILTINS: "builtins.__builtins__ builtins.__dict__ gettext.install",
    Kind.SOURCE_TEXT: "inspect.getsource inspect.getsourcelines inspect.findsource inspect.getcomments",
    None: """importlib.invalidate_caches pkg_resources.parse_version inspect.signature inspect.Signature
        inspect.Parameter inspect.BoundArguments inspect.getfullargspec inspect.getcallargs inspect.getdoc
        inspect.cleandoc inspect.getmro inspect.unwrap inspect.getattr_static inspect.getmembers inspect.isabstract
        inspect.isasyncgen inspect.isasyncgenfunction inspect.isawaitable inspect.isbuiltin inspect.isclass
        inspect.iscode inspect.iscoroutine inspect.iscoroutinefunction inspect.isdatadescriptor inspect.isfunction
        inspect.isgenerator inspect.isgeneratorfunction inspect.ismethod inspect.ismethoddescriptor inspect.ismodule
        inspect.isroutine inspect.markcoroutinefunction unittest.mock.patch.object unittest.mock.patch.dict
        unittest.mock.patch.stopall mock.patch.object mock.patch.dict mock.patch.stopall pydoc.pager pdb.set_trace
        pdb.post_mortem""",
}

# Libraries that look among the globals of their caller, or of `__main__`.
EVALUATES_STRINGS = frozenset(
    """pandas.eval numexpr.evaluate polars.sql patsy.dmatrix patsy.dmatrices formulaic.model_matrix plotnine.aes
    statsmodels.formula.api cProfile.run profile.run pdb.run timeit.timeit timeit.repeat timeit.Timer
    pandasql.sqldf typing.ForwardRef annotationlib.ForwardRef""".split()
)
SEARCHES_GLOBALS = frozenset({"unittest.main", "doctest.testmod", "fire.Fire"})  # unless given something to search
TAKES_ALL_GLOBALS = {"enum.global_enum": True, "polars.SQLContext": False}  # and whether it writes

# Each makes a class or a type, which takes the name of the caller's module.
MAKES_A_TYPE = frozenset(
    """builtins.type collections.namedtuple dataclasses.make_dataclass types.new_class enum.Enum enum.IntEnum
    enum.StrEnum enum.Flag enum.IntFlag typing.NamedTuple typing.TypedDict typing.NewType typing_extensions.TypedDict
    typing_extensions.NewType attr.make_class attrs.make_class pydantic.create_model""".split()
)

# Code that finds modules spells one of these, or a name under which one is imported.
FINDS_MODULES = frozenset(
    """importlib pkgutil runpy imp zipimport __import__ locate PackageLoader pkg_resources importlib_resources
    importorskip patch pydoc doctest unittest sys modules meta_path path_hooks getmodule
    __main__ exec __globals__ f_globals f_locals getattr vars __dict__""".split()
)

_KINDS = {name: kind for kind, names in _BY_NAME.items() for name in names.split()}
_KINDS |= dict.fromkeys([*EVALUATES_STRINGS, *SEARCHES_GLOBALS, *TAKES_ALL_GLOBALS], Kind.CALLER_NAMES)

_BY_ATTRIBUTE = {
    Kind.FRAME: "__globals__ f_globals f_locals f_back f_code tb_frame gi_frame cr_frame ag_frame co_names",
    Kind.BUILTINS: "__builtins__",
    Kind.MODULE_NAME: "__module__ __package__",
    Kind.LOCATION: "__file__ __path__ __spec__ __loader__ __cached__ co_filename",
    Kind.DEFINITION: """__name__ __qualname__ co_name co_qualname __annotations__ __subclasses__
        __dataclass_fields__ __forward_arg__""",
}
ATTRIBUTE_KINDS = {name: kind for kind, names in _BY_ATTRIBUTE.items() for name in names.split()}


@cache
def listed_prefix(dotted: str) -> tuple[str, Kind | None]:
    """The longest start of an outside name that the table lists, and its kind."""
    dotted = "sys." + dotted.partition(".sys.")[2] if ".sys." in dotted else dotted  # as in `os.sys.modules`
    while dotted and dotted not in _KINDS:
        dotted = dotted.rpartition(".")[0]
    return dotted, _KINDS.get(dotted)


@cache
def holds_reflection(module: str) -> bool:
    """Whether an outside module has reflective members, which code may reach once it holds the module as a value."""
    return module in ("sys", "builtins") or listed_prefix(module)[1] is not None


def may_reflect(modules: Pattern, members: Pattern) -> bool:
    """Whether one of these members of one of these outside modules may be reflective."""
    holders = filter(holds_reflection, modules.globs)
    return any(
        not members.is_exact or listed_prefix(f"{module}.{name}")[1] for module in holders for name in members.globs
    )

"""The kinds of reflection, and the outside names and the attributes that belong to each."""

from enum import Enum
from functools import cache

from jodpy.program import stdlib
from jodpy.program.patterns import Pattern
from jodpy.source.model import LOGGING_METHODS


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
        logging.config.listen multiprocessing.set_forkserver_preload django.setup django.core.management
        django.core.wsgi django.core.asgi pytest.main code django.utils.module_loading werkzeug.utils.import_string
        werkzeug.utils.find_modules""",
    Kind.MODULE_TABLE: "sys.modules inspect.getmodule __main__ enum.Enum._convert_ enum.IntEnum._convert_"
    " enum.IntFlag._convert_",
    Kind.FRAME: """builtins.help inspect traceback warnings sys._getframe sys._getframemodulename sys._current_frames
        sys.settrace sys.setprofile gc.get_objects gc.get_referrers gc.get_referents
        sys.monitoring threading.settrace threading.setprofile
        cProfile profile trace pdb bdb dis tracemalloc logging.currentframe ctypes.pythonapi unittest.TestSuite
        unittest.TextTestRunner unittest.TestResult unittest.suite unittest.runner""",
    Kind.MODULE_NAME: "warnings.catch_warnings warnings.filterwarnings warnings.simplefilter",
    Kind.LOCATION: "inspect.getfile inspect.getsourcefile inspect.getabsfile",
    Kind.RESOURCES: "importlib.resources importlib_resources pkgutil.get_data pkg_resources jinja2.PackageLoader"
    " flask.Flask quart.Quart",
    Kind.METADATA: """importlib.metadata importlib_metadata pkg_resources.get_distribution pkg_resources.require
        pkg_resources.iter_entry_points pkg_resources.DistributionNotFound click.version_option""",
    Kind.BUILTINS: "builtins.__builtins__ builtins.__dict__ gettext.install",
    Kind.SOURCE_TEXT: "inspect.getsource inspect.getsourcelines inspect.findsource inspect.getcomments",
    None: """importlib.invalidate_caches pkg_resources.parse_version inspect.signature inspect.Signature
        inspect.Parameter inspect.BoundArguments inspect.getfullargspec inspect.getcallargs inspect.getdoc
        inspect.getargspec inspect.formatargspec inspect.FullArgSpec inspect.ArgSpec
        inspect.cleandoc inspect.getmro inspect.unwrap inspect.getattr_static inspect.getmembers inspect.isabstract
        inspect.isasyncgen inspect.isasyncgenfunction inspect.isawaitable inspect.isbuiltin inspect.isclass
        inspect.iscode inspect.iscoroutine inspect.iscoroutinefunction inspect.isdatadescriptor inspect.isfunction
        inspect.isgenerator inspect.isgeneratorfunction inspect.ismethod inspect.ismethoddescriptor inspect.ismodule
        inspect.isroutine inspect.markcoroutinefunction unittest.mock.patch.object unittest.mock.patch.dict
        unittest.mock.patch.stopall mock.patch.object mock.patch.dict mock.patch.stopall pydoc.pager pdb.set_trace
        pdb.post_mortem traceback.format_exc traceback.format_exception traceback.format_exception_only
        traceback.print_exc traceback.print_exception warnings.deprecated warnings.resetwarnings warnings.warn""",
}

# Libraries that look among the globals of their caller, or of `__main__`.
EVALUATES_STRINGS = frozenset(
    """pandas.eval numexpr.evaluate polars.sql patsy.dmatrix patsy.dmatrices formulaic.model_matrix plotnine.aes
    statsmodels.formula.api cProfile.run profile.run pdb.run timeit.timeit timeit.repeat timeit.Timer
    pandasql.sqldf typing.ForwardRef annotationlib.ForwardRef numpy.bmat pyspark.pandas.sql""".split()
)
EVALUATES_TYPES = frozenset(
    "pydantic.TypeAdapter pydantic.create_model dataclasses.make_dataclass typing.NamedTuple typing.TypedDict".split()
)
QUERIES_FRAMES = ("duckdb", "chdb")  # a table in their SQL may be a data frame of the caller's
MAKES_FRAMES = ("pandas", "polars", "pyarrow", "numpy")
SEARCHES_GLOBALS = frozenset({"unittest.main", "doctest.testmod", "fire.Fire"})  # unless given something to search
TAKES_ALL_GLOBALS = {"enum.global_enum": True, "polars.SQLContext": False}  # and whether it writes

# They import the modules that their input names.
UNPICKLES = frozenset(
    """pickle pickle.load pickle.loads pickle.Unpickler _pickle.load _pickle.loads _pickle.Unpickler shelve.open
    shelve.Shelf shelve.DbfilenameShelf dill dill.load dill.loads cloudpickle.load cloudpickle.loads joblib.load
    pandas.read_pickle pandas.read_hdf pandas.HDFStore numpy.load torch.load jsonpickle.decode yaml.unsafe_load
    yaml.unsafe_load_all yaml.Loader yaml.CLoader yaml.UnsafeLoader yaml.CUnsafeLoader pydantic.ImportString
    pyspark.serializers.CPickleSerializer""".split()
)
# They write or read the name of a definition's module as data. A library that is used as a value may give any of them.
STORES_MODULE_NAMES = UNPICKLES.union(
    """pickle.dump pickle.dumps pickle.Pickler _pickle.dump _pickle.dumps _pickle.Pickler dill.dump dill.dumps
    joblib.dump joblib.Memory pandas.to_pickle to_pickle to_hdf numpy.save numpy.savez numpy.savez_compressed torch.save
    jsonpickle.encode yaml.dump yaml.dump_all yaml.Dumper yaml.CDumper yaml.full_load yaml.full_load_all yaml.FullLoader
    yaml.CFullLoader traceback.format_exception_only joblib pandas yaml multiprocessing.connection.Client
    multiprocessing.connection.Connection multiprocessing.connection.Listener
    multiprocessing.managers.BaseManager""".split()
)
# Apart from those, these libraries work on data. They do not go by the module of a class or function that they are
# given, nor look for a module by its name. Any other library may do all that.
IGNORES_MODULE_NAMES = frozenset(
    """aiohttp arrow azure boto3 botocore bs4 certifi chardet charset_normalizer chdb click clickhouse_driver
    cloudpickle colorama cryptography dask dateutil defusedxml dotenv duckdb google httpx idna jinja2 joblib jsonschema
    lxml markdown markupsafe matplotlib more_itertools mysql numpy openpyxl oracledb orjson packaging pandas paramiko
    pendulum PIL platformdirs plotly polars psutil psycopg psycopg2 pyarrow pymongo pymysql pyodbc pyspark pytest
    python_calamine pytz ray redis regex requests rich scipy seaborn simplejson six sklearn snowflake statsmodels
    sqlalchemy tabulate tenacity toml tomli tomli_w tomlkit tqdm typer typing_extensions ujson unidecode urllib3 wcwidth
    xlrd xlsxwriter xmltodict yaml zstandard""".split()
)
GOES_BY_MODULE_NAMES = ("jinja2", "sqlalchemy.ext", "sqlalchemy.orm")  # the exceptions within those
# Of those, these send a function or a class of the main module to their workers whole, with the globals that it reads.
SENDS_CODE = frozenset("cloudpickle dask joblib pyspark ray".split())
# These start processes that may import the main module again.
STARTS_WORKERS = ("multiprocessing", "concurrent.futures.ProcessPoolExecutor", "concurrent.futures.process")
POOL_METHODS = frozenset("submit map imap imap_unordered starmap map_async starmap_async apply_async".split())
# These take the name of an attribute, at this position.
GETS_AN_ATTRIBUTE = {"builtins.getattr": 1, "operator.attrgetter": 0, "operator.methodcaller": 0}
# These modules find a definition again by its module and its `__qualname__`, within one run.
FINDS_DEFINITIONS = frozenset("pickle shelve multiprocessing concurrent".split())
# These do so too.
GOES_BY_QUALNAME = frozenset("inspect.getdoc typing.get_overloads".split())
# These call back with the class of an error.
GETS_ERRORS = frozenset(
    "sys.excepthook sys.unraisablehook threading.excepthook contextlib.ExitStack contextlib.AsyncExitStack".split()
)
# They take a module's `__name__` only as a label.
TAKES_A_LABEL = frozenset(
    """structlog.get_logger structlog.getLogger structlog.stdlib.get_logger celery.utils.log.get_task_logger
    opentelemetry.trace.get_tracer opentelemetry.metrics.get_meter prefect.logging.get_logger""".split()
)
# They give annotations as they are written.
READS_ANNOTATIONS = frozenset(
    """__annotations__ __dataclass_fields__ __forward_arg__ dataclasses.fields inspect.signature inspect.Signature
    inspect.getdoc inspect.getfullargspec annotationlib.get_annotations attr.fields attrs.fields
    inspect.get_annotations typing_extensions.get_annotations""".split()
)
# In an annotation that is kept as text, `dataclass` knows these by their spelling.
DATACLASS_MARKS = ("typing.ClassVar", "dataclasses.InitVar", "dataclasses.KW_ONLY")
# Each makes a class or a type, which takes the name of the caller's module.
MAKES_A_TYPE = frozenset(
    """collections.namedtuple dataclasses.make_dataclass types.new_class enum.Enum enum.IntEnum
    enum.StrEnum enum.Flag enum.IntFlag typing.NamedTuple typing.TypedDict typing.NewType typing_extensions.TypedDict
    typing_extensions.NewType attr.make_class attrs.make_class pydantic.create_model""".split()
)

# Functions and attributes by their last names. Any other outside function may turn a class into text.
GIVES_CLASSES = frozenset(
    """__class__ __mro__ mro __bases__ __base__ __subclasses__ __orig_bases__ __orig_class__ __origin__ __args__
    __objclass__ exc_info exc_type getmro""".split()
)
IGNORES_CLASSES = frozenset(
    """isinstance issubclass super len id bool any all callable hasattr cast int float range round abs hash open
    ord chr divmod is_dataclass isclass isabstract get_type_hints fields suppress raises TypeVar NewType""".split()
).union({name for name in vars(str) if name[0] != "_"} - {"format", "format_map", "index", "encode", "replace"})
MAKES_A_CONTAINER = frozenset("list set dict defaultdict deque Counter OrderedDict".split())
ITERATES = frozenset("list tuple set frozenset sorted reversed enumerate iter min max sum".split())
TAKES_ITEMS = ITERATES.union(
    """dict deque Counter OrderedDict zip next map filter chain MappingProxyType copy deepcopy getattr get_origin
    get_args choice items keys values most_common""".split()
)
HOLDS_CLASSES = frozenset(
    """append appendleft add insert extend update setdefault get discard fromkeys union defaultdict partial field
    setattr register wraps dataclass unique total_ordering staticmethod classmethod property __new__ __init_subclass__
    __setattr__""".split()
)
LOOKS_UP = frozenset(["pop", "remove", "index"])  # and shows its argument in an error
MAKES_TEXT = LOGGING_METHODS.union(  # even if stored code has a function of that name, or it is given as a `key`
    "str repr ascii format format_map print pprint pformat substitute writerow writerows render echo dump dumps".split()
)
TAKES_A_CLASS = {  # at this position
    **dict.fromkeys(["__new__", "__init_subclass__", "__class_getitem__"], 0),
    **dict.fromkeys(["__set_name__", "__exit__", "__aexit__"], 1),
    "__get__": 2,
}

# Code that finds modules spells one of these, or a name under which one is imported.
FINDS_MODULES = frozenset(
    """importlib pkgutil runpy imp zipimport __import__ locate PackageLoader pkg_resources importlib_resources
    importorskip patch pydoc doctest unittest sys modules meta_path path_hooks getmodule
    dictConfig fileConfig __main__ exec __globals__ f_globals f_locals getattr vars __dict__""".split()
)

_KINDS = {name: kind for kind, names in _BY_NAME.items() for name in names.split()}
_READ_CALLER = [*EVALUATES_STRINGS, *EVALUATES_TYPES, *SEARCHES_GLOBALS, *TAKES_ALL_GLOBALS]
_KINDS |= dict.fromkeys(_READ_CALLER, Kind.CALLER_NAMES)

_BY_ATTRIBUTE = {
    Kind.FRAME: """__globals__ f_globals f_locals f_back f_code tb_frame gi_frame cr_frame ag_frame
        co_names co_code co_consts co_firstlineno""",
    Kind.BUILTINS: "__builtins__",
    Kind.MODULE_NAME: "__module__ __package__",
    Kind.LOCATION: "__file__ __path__ __spec__ __loader__ __cached__ co_filename",
    Kind.DEFINITION: """__name__ __qualname__ co_name co_qualname __annotations__ __subclasses__
        __dataclass_fields__ __forward_arg__ to_pickle to_hdf""",
}
ATTRIBUTE_KINDS = {name: kind for kind, names in _BY_ATTRIBUTE.items() for name in names.split()}


@cache
def public_name(dotted: str) -> str:
    """`yaml.Loader` for `yaml.loader.Loader`: the name under which these tables list something of a library."""
    top, _, rest = dotted.partition(".")
    short = f"{top}.{rest.rpartition('.')[2]}"
    return short if not stdlib.is_standard(top) and (short in _KINDS or short in STORES_MODULE_NAMES) else dotted


@cache
def listed_prefix(dotted: str) -> tuple[str, Kind | None]:
    """The longest start of an outside name that the table lists, and its kind."""
    dotted = dotted.removeprefix("os.") if dotted.startswith("os.sys.") else dotted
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

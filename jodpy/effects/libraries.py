"""What is known of outside libraries as a whole, by exact name. A build that only defines needs no more."""

from jodpy.program import stdlib

# Importing from these, as from most standard modules, changes nothing but the library itself.
QUIET = frozenset(
    """IPython PIL aiohttp attr attrs boto3 botocore bs4 click dateutil dotenv duckdb httpx jinja2 lxml matplotlib numpy
    openpyxl pandas paramiko polars psycopg psycopg2 pyarrow pydantic pymongo pymysql pyodbc pyspark pytest pytz redis
    requests rich scipy six sklearn sqlalchemy tabulate tomli tqdm typer typing_extensions urllib3 xlrd yaml
    bz2 ctypes fcntl grp lzma pwd resource ssl termios tkinter""".split()
)
# The exceptions: code that uses these names can tell that the library was imported.
NOTICED_BY = {
    "openpyxl": ("defusedxml", "mimetypes", "xml.etree"),
    **dict.fromkeys(("httpx", "rich", "typer"), ("random.seed", "random.setstate")),
}
# Importing one of these loads all the submodules that are reached as its attributes.
WHOLE_PACKAGES = frozenset("asyncio click duckdb httpx json numpy pandas polars pytest re requests typer yaml".split())
# Code that uses one of these can tell which modules were imported.
SEES_IMPORTS = frozenset(
    """gc.get_objects logging.config logging.root.manager logging.Logger.manager sys.meta_path sys.modules
    sys.path_hooks warnings.filters""".split()
)
# Code that uses one of these can tell which objects exist, what holds them, or what a library has cached.
SEES_OBJECTS = frozenset("gc.get_objects gc.get_referrers sys.getrefcount warnings.catch_warnings weakref".split())
# Setting these up changes only what is shown.
SET_UP_FOR_DISPLAY = frozenset({"logging", "warnings"})


def library_of(dotted: str) -> str:
    return dotted.partition(".")[0]


def is_within(dotted: str, owner: str) -> bool:
    return dotted == owner or dotted.startswith(f"{owner}.")


def imports_quietly(dotted: str) -> bool:
    return stdlib.always_imports(dotted) or library_of(dotted) in QUIET


def is_known(dotted: str) -> bool:
    """Whether reading the attributes of its library is harmless, and that library lists no subclasses."""
    return stdlib.is_standard(dotted) or library_of(dotted) in QUIET

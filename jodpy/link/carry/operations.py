"""What outside functions and methods do with a path. Any other may do anything with it."""


def _table(**rows: str) -> dict[str, str]:
    return {name: role for role, names in rows.items() for name in names.split()}


# What a function does with its first argument. `show` and `name` hold for any argument.
FUNCTIONS = _table(
    same="""builtins.str builtins.sorted builtins.list builtins.tuple builtins.set builtins.reversed builtins.next
        builtins.iter builtins.max builtins.min builtins.repr os.fspath os.fsdecode os.path.abspath os.path.realpath
        os.path.normpath os.path.normcase os.path.expanduser""",
    join="os.path.join posixpath.join pathlib.Path pathlib.PurePath pathlib.PosixPath",
    parent="os.path.dirname os.path.split",
    stem="os.path.splitext",
    name="os.path.basename logging.getLogger",
    show="""builtins.print builtins.len builtins.bool builtins.isinstance sys.exit sys.stdout.write sys.stderr.write
        warnings.warn argparse.ArgumentParser optparse.OptionParser click.echo click.secho click.version_option
        typer.echo typer.secho rich.print
        sys.path.insert sys.path.append sys.path.extend sys.path.remove site.addsitedir""",
    open="builtins.open io.open codecs.open gzip.open bz2.open lzma.open zipfile.ZipFile tarfile.open",
    read="""os.path.exists os.path.isfile os.path.isdir os.path.getsize os.path.getmtime os.stat dotenv.load_dotenv
        dotenv.dotenv_values logging.config.fileConfig jinja2.FileSystemLoader xml.etree.ElementTree.parse
        lxml.etree.parse shutil.copy shutil.copy2 shutil.copyfile shutil.copytree openpyxl.load_workbook numpy.load
        numpy.loadtxt pandas.read_csv pandas.read_excel pandas.read_json pandas.read_parquet pandas.read_table
        polars.read_csv polars.scan_csv polars.read_parquet polars.scan_parquet""",
    names="os.listdir os.walk pkgutil.iter_modules pkgutil.walk_packages",
    iterdir="os.scandir",
    matches="glob.glob glob.iglob",
    write="""os.mkdir os.makedirs os.remove os.unlink os.rename os.replace shutil.rmtree shutil.move logging.FileHandler
        logging.basicConfig logging.handlers.RotatingFileHandler logging.handlers.TimedRotatingFileHandler numpy.save
        numpy.savetxt""",
    # These may write there, or look in the folders above.
    either="""os.chdir contextlib.chdir os.open sqlite3.connect duckdb.connect shelve.open dbm.open
        sqlalchemy.create_engine environ.Path git.Repo rootutils.setup_root setuptools_scm.get_version""",
)
# Those that write their second argument.
COPIES = frozenset(
    """shutil.copy shutil.copy2 shutil.copyfile shutil.copytree shutil.move os.rename os.replace joblib.dump
    urllib.request.urlretrieve""".split()
)
# What a method does with its object.
METHODS = _table(
    same="resolve absolute expanduser as_posix as_uri lower encode format",
    join="joinpath",
    sibling="with_name",
    suffix="with_suffix",
    stem="removesuffix rstrip",
    edit="replace",
    show="startswith endswith is_absolute",
    split="split rsplit partition rpartition",
    open="open",
    read="read_text read_bytes exists is_file is_dir stat",
    iterdir="iterdir",
    glob="glob",
    rglob="rglob",
    write="write_text write_bytes mkdir touch unlink rmdir rename",
)
# What a method of some other object does with its argument.
TAKING_METHODS = _table(
    show="debug info warning error exception critical startswith endswith",
    read="read",
    either="""to_csv to_excel to_json to_parquet to_pickle to_feather write_csv write_json write_parquet write_excel
        sink_csv sink_parquet save savefig""",
)
# These read folders beside the module that they are given. Each keyword that names one, with its default.
WEB_FOLDERS = {
    **dict.fromkeys(["flask.Flask", "quart.Quart"], (("template_folder", "templates"), ("static_folder", "static"))),
    **dict.fromkeys(["flask.Blueprint", "quart.Blueprint"], (("template_folder", ""), ("static_folder", ""))),
}
# The methods of such an application that read a file beside it.
WEB_READERS = ("from_pyfile", "from_file", "open_resource")
# These look for settings beside their caller's file.
SEEKS_SETTINGS = ("dotenv.load_dotenv", "dotenv.find_dotenv", "dotenv.dotenv_values", "decouple.config")

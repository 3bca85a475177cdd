"""Gives a built script's SQL jobs and plug-ins back as files, to be loaded just as `jod run` loads them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from flows.values import to_bytes

# The text of a file and of those that it brings along, by relative path. The file itself comes first.
HeldFiles = Mapping[str, str]


@contextmanager
def unpacked(files: HeldFiles) -> Iterator[Path]:
    """Write held files to a private folder for a block, and give the path of the first.

    >>> with unpacked({"job.py": "import lib.rates", "lib/rates.py": "VAT = 25"}) as path:
    ...     print(path.name, (path.parent / "lib/rates.py").read_text())
    job.py VAT = 25
    """
    with TemporaryDirectory(prefix="jod-") as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(to_bytes(text))
        yield Path(folder, next(iter(files)))

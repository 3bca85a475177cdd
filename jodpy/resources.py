"""Where the files that ship with jodpy are."""

from pathlib import Path


def shipped_folder(name: str) -> Path:
    """`dictionaries` or `docs_templates`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    packed = package / "shipped" / name
    return packed if packed.is_dir() else package.parent / name

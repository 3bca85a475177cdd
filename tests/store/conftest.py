import json
from pathlib import Path

import pytest

from jodpy.cli.main import execute


@pytest.fixture
def cli(capfd):
    """Run a command line in this process, check its exit status, and return what it printed."""

    def cli(*arguments, status=0):
        capfd.readouterr()
        code = execute([str(argument) for argument in arguments])
        printed = capfd.readouterr()
        assert code == status, printed.out + printed.err
        return printed.out + printed.err

    return cli


@pytest.fixture
def tree():
    """All the files below a folder, with their bytes."""

    def tree(folder):
        files = (file for file in Path(folder).rglob("*") if file.is_file())
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}

    return tree


@pytest.fixture
def ipynb():
    """A notebook as Jupyter saves it. A cell that starts with `md:` is Markdown; the others have an output."""

    def cell(number, source):
        common = {"id": f"cell-{number}", "metadata": {"tags": ["é"]}, "source": source.splitlines(True)}
        if source.startswith("md:"):
            return {"cell_type": "markdown", **common}
        output = {"name": "stdout", "output_type": "stream", "text": ["PRIVATE OUTPUT\n"]}
        return {"cell_type": "code", "execution_count": number, **common, "outputs": [output]}

    def ipynb(*sources):
        cells = [cell(number, source) for number, source in enumerate(sources, 1)]
        notebook = {"cells": cells, "metadata": {"kernelspec": {"language": "python"}}, "nbformat": 4}
        return (json.dumps(notebook | {"nbformat_minor": 5}, indent=1, ensure_ascii=False) + "\n").encode()

    return ipynb

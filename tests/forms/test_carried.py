"""Carried packages and data in each form, and under each command."""

import os
import sys
import zipfile
from pathlib import Path

import pytest

import jodpy

FILES = {
    "pkg/__init__.py": "",
    "pkg/rates.py": "import pkgutil\ndef rate(): return int(pkgutil.get_data('pkg', 'rate.txt'))\n",
    "pkg/rate.txt": "7",
    "job.py": '''
        """The job."""
        from __future__ import annotations
        import multiprocessing
        from pkg.rates import rate
        def times(n: int) -> int: return n * rate()
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(times, [2]), __doc__)
    ''',
}


@pytest.mark.parametrize("out", ["built.py", "built.pyz", "job.zip"])
@pytest.mark.parametrize("build", [jodpy.mls, jodpy.compj])
@pytest.mark.parametrize("carry", [[], ["job"]])
def test_every_form_runs_and_knows_when_it_is_stale(write, bare, out, build, carry):
    jodpy.put(write(FILES))

    assert set(build(main="job", carry=carry, out=out).carried) == {"pkg", *carry}
    assert bare(out) == "[14] The job.\n"
    assert jodpy.status() == [(out, "fresh", "")]

    jodpy.put(write({"pkg/rate.txt": "8"}))
    changed = "pkg" if out != "built.py" else "pkg/rate.txt" if build is jodpy.mls else "carried files"
    assert jodpy.status() == [(out, "stale", changed)]


def test_getrx_holds_the_carried_files_too(write, bare):
    jodpy.put(write(FILES))
    assert bare("-c", jodpy.getrx("job.times") + "print(times(2))") == "14\n"


def test_a_host_imports_a_carried_module_that_is_named_as_the_zip(write, bare):
    jodpy.put(write(FILES))
    jodpy.mls("job.times", carry=["job"], out="job.zip")
    zipfile.ZipFile("job.zip").extractall("host")

    assert bare("-c", "import sys; sys.path.append('host'); import job; print(job.times(2))") == "14\n"


@pytest.mark.parametrize("out", ["dist/built.py", "dist/built.pyz"])
def test_paths_beside_start_at_the_built_file(write, bare, out):
    source = "import pathlib\ndef save(): (pathlib.Path(__file__).parent / 'out.txt').write_text('saved')\n"
    jodpy.put(write({"saver.py": source}))

    jodpy.mls(main="saver.save", carry=["saver"], beside=["saver"], out=out)
    bare(out)

    assert Path("dist/out.txt").read_text() == "saved"


def test_each_run_in_one_process_has_the_current_code_and_leaves_no_trace(write, capsys):
    before = sys.path[:], os.getenv("PYTHONPATH")
    for rate in "78":
        jodpy.put(write(FILES | {"pkg/rate.txt": rate}))
        assert jodpy.run("job.times", "2") == 0

    assert capsys.readouterr().out == "14\n16\n"
    assert (sys.path, os.getenv("PYTHONPATH"), "pkg" in sys.modules) == (*before, False)


def test_status_finds_a_job_file_from_another_folder(write, monkeypatch):
    write({"job.py": "print(1)"})
    text = jodpy.mls(str(Path("src/job.py").absolute()), out="dist/job.py").text
    monkeypatch.chdir("dist")

    assert "# Command: jod mls src/job.py\n" in text
    assert jodpy.status() == [("job.py", "fresh", "")]

"""Jobs on published libraries print the same as one file on a bare Python."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import jodpy

APPS = tomllib.loads(Path(__file__).with_name("apps.toml").read_text(encoding="utf-8"))["app"]


@pytest.mark.engine
@pytest.mark.parametrize("app", APPS, ids=lambda app: app["name"])
def test_a_job_runs_without_its_environment(app, environment, write, bare):
    install = [sys.executable, "-m", "pip", "--python", environment, "install", "-q", "--no-compile"]
    subprocess.run([*install, *app["install"]], check=True)
    folder = write({"job.py": app["job"]})
    expected = subprocess.check_output([Path(environment).absolute(), "-Bc", "import job; job.main()"], cwd=folder)
    jodpy.put(folder)
    built = ["built.pyz"]
    jodpy.mls(main="job.main", python=environment, out="built.pyz")
    if app.get("pure"):
        built.append("built.py")
        jodpy.put(environment.site)
        jodpy.mls(main="job.main", out="built.py")
    shutil.rmtree(environment.folder)

    assert {file: bare(file) for file in built} == dict.fromkeys(built, expected.decode())

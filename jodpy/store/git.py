"""Asks git about a repository. Only commands that start no hook or filter may be given."""

import subprocess
from pathlib import Path


def git(folder: Path, *arguments: str, given: bytes = b"") -> bytes | None:
    """What the command prints. None if it fails, or git is not installed."""
    command = ["git", "-c", "core.fsmonitor=", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, input=given, capture_output=True)
    except OSError:
        return None
    return None if done.returncode else done.stdout

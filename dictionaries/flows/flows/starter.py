"""Writes a first template and its settings."""

import os
from typing import Annotated

from utils.errors import UserError
from utils.files import write_atomically

# A template that runs anywhere.
STARTER_TEMPLATE = """\
# Run this with `jod run etl.yml`, or build it with `jod mls etl.yml -o etl.py`.
variables:
  name: world

etlSets:
  default: [extract, report]

extract:
  commands:
    today:
      command: date +%F
      var: today

report:
  commands:
    greet:
      command: printf 'Hello %s, it is %s.\\n' {{ vars.name }} {{ vars.today }}
"""

# Settings that run everything on this machine.
STARTER_SETTINGS = """\
etl:
  executor: here

executors:
  here:
    type: local
  # there:
  #   type: remote
  #   host: etl.example.com
  #   username: etl
  #   privateKey: ~/.ssh/id_ed25519

# mods:
#   mysqls:
#     "*": {host: 127.0.0.1, user: etl, password: "{{ env.DB_PASSWORD }}"}
"""


def init(force: Annotated[bool, "-f", "replace them if they exist"] = False) -> str:
    """Write a starter etl.yml and settings.yml in the current folder."""
    files = {"etl.yml": STARTER_TEMPLATE, "settings.yml": STARTER_SETTINGS}
    if not force and (taken := list(filter(os.path.lexists, files))):
        raise UserError(f"this folder already has {' and '.join(taken)}", "Give -f to write over both files.")
    for name, text in files.items():
        write_atomically(name, text)
    os.chmod("settings.yml", 0o600)  # it may come to hold passwords
    return "Wrote etl.yml and settings.yml. Next: jod run etl.yml"

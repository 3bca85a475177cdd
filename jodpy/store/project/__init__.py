"""Projects: a folder whose `pyproject.toml` has `[tool.jod]`, and whose files are the dictionary.

| module       | job                                                      |
|--------------|----------------------------------------------------------|
| `settings`   | finds the project, and reads and checks `[tool.jod]`     |
| `dictionary` | the cache in `.jod/`, and whether it is up to date       |
| `updating`   | from the files to the dictionary                         |
| `scanning`   | which entries the files make                             |
| `naming`     | the import root, and so the name, of each module         |
| `writing`    | from the dictionary to the files                         |
| `past`       | the project as it was at a git revision                  |
"""

from jodpy.store.project.settings import Project as Project
from jodpy.store.project.settings import find_project as find_project

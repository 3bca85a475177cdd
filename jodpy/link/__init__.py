"""The linker: resolve, select, order, name, emit. `build.link` runs the steps in turn."""

- id: jod-build
  name: jod build
  description: Build the project's scripts and documents that are not up to date.
  entry: jod build
  language: python
  pass_filenames: false
  always_run: true
- id: jod-build-check
  name: jod build --check
  description: Fail if a built script or document is not up to date.
  entry: jod build --check
  language: python
  pass_filenames: false
  always_run: true
- id: jod-check
  name: jod check
  description: Fail if the code has a fault, such as a name that nothing defines.
  entry: jod check
  language: python
  pass_filenames: false
  always_run: true

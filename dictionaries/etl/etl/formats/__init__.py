"""One reader for each format of file. All give the same pieces."""

"""Literate documents: stored words become a book, which templates turn into HTML or PDF."""

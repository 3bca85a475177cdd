"""Small words for text, files, dates and delimited tables."""

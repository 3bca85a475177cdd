"""One function for each command. They return plain data and print nothing."""

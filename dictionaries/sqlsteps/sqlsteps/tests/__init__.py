"""The tests of SQL step jobs that are quick and need no server."""

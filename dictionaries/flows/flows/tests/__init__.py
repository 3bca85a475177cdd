"""The tests of flows that are quick and need no server."""

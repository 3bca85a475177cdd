"""Statistics, checks and graphs of stored code."""

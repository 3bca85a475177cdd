"""Words that fetch, transform and load data, and keep account of it."""

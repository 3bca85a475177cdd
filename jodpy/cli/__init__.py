"""The `jod` command. It parses and prints, and nothing else."""

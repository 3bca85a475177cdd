"""The databases that a job can run on, each behind the Engine interface."""

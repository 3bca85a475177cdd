"""Turns a daily zip of unruly CSV files into reporting tables."""

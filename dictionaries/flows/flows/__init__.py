"""Runs ETL-JS templates."""

"""The old place of program/codebase.py."""

from jodpy.program.codebase import Codebase, free_names, whole_words
from jodpy.program.graph import Statement
from jodpy.program.program import is_star
from jodpy.source.model import Import

__all__ = ["Codebase", "free_names", "imports_in", "is_star", "whole_words"]


def imports_in(statement: Statement) -> list[Import]:
    return statement.imports

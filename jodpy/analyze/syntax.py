"""The old place of program/syntax.py."""

from jodpy.program.syntax import Syntax, parse_statement, text_of

__all__ = ["Syntax", "parse_statement", "text_of"]

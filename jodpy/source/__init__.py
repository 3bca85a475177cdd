"""Text to parts, scopes and words. This layer knows no database and runs no stored code."""

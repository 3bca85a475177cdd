"""Changes stored code: rename, move, merge and edit."""

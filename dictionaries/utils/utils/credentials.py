"""Another place to import `named_secrets` from."""

from utils.secrets import named_secrets

__all__ = ["named_secrets"]

"""The real Enzyme: the reader of its logs, and its driver."""

from .logs.reader import explain

__all__ = ["explain"]

"""NumPy and SciPy functions for the target. Importing a module registers what it defines."""

from . import conversion, reductions

__all__ = ["conversion", "reductions"]

"""NumPy and SciPy functions for the target."""

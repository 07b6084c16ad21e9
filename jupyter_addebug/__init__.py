"""A Jupyter debugger for automatic differentiation."""

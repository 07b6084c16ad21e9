"""A Jupyter debugger for automatic differentiation."""

from .enzyme import explain

__all__ = ["explain"]


def load_ipython_extension(shell: object) -> None:
    from .notebook.magics import load

    load(shell)


def _jupyter_labextension_paths() -> list[dict[str, str]]:
    return [{"src": "labextension", "dest": "jupyter-addebug"}]

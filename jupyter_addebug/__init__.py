"""A Jupyter debugger for automatic differentiation."""

from .api import debug
from .enzyme import explain
from .errors import AutodiffError
from .frontends.python.custom_rules import custom_jvp, custom_vjp, inactive, stop_gradient
from .modes import grad, hessian, jacobian, jvp, value_and_grad, vjp
from .report.model import Report

__all__ = [
    "AutodiffError",
    "Report",
    "custom_jvp",
    "custom_vjp",
    "debug",
    "explain",
    "grad",
    "hessian",
    "inactive",
    "jacobian",
    "jvp",
    "stop_gradient",
    "value_and_grad",
    "vjp",
]


def load_ipython_extension(shell: object) -> None:
    from .notebook.magics import load

    load(shell)


def _jupyter_labextension_paths() -> list[dict[str, str]]:
    return [{"src": "labextension", "dest": "jupyter-addebug"}]

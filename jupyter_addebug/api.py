"""`debug`, and the start-up that a notebook does ahead of time."""

from collections.abc import Callable, Sequence
from typing import Any

from .diagnose.request import Mode, Request
from .diagnose.warm_up import warm_up as warm_up
from .errors import AutodiffError as AutodiffError
from .report.model import Report


def debug(
    f: Callable[..., Any],
    *args: Any,
    wrt: str | Sequence[str] | None = None,
    mode: Mode = "reverse",
    engine: str = "builtin",
    strong_zero: bool = False,
    tape_limit: int | None = None,
    time_limit: float | None = None,
    kwargs: dict[str, Any] | None = None,
) -> Report:
    """Differentiates `f(*args, **kwargs)`, checks the result and says what is wrong with it. It does not raise.

    `wrt` names the arguments to differentiate by; the default is the first. `tape_limit` is in bytes, and
    `time_limit` in seconds.
    """
    from .diagnose.investigate import investigate

    names = tuple(name.strip() for name in wrt.split(",")) if isinstance(wrt, str) else tuple(wrt or ())
    return investigate(Request(f, args, kwargs or {}, "", names, mode, engine, strong_zero, tape_limit, time_limit))  # type: ignore[arg-type]

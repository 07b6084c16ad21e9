"""One HTML file that holds reports and the inspector, and works offline."""

import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

# Built from labextension/ with the inspector's script and styles inside.
TEMPLATE = Path(__file__).with_name("page.html")
_SLOT = "<!--reports-->"


def save_page(reports: list[Any], path: str | os.PathLike[str]) -> None:
    """The inspector checks each report as it opens it, so these may come from any notebook."""
    if not TEMPLATE.exists():
        raise FileNotFoundError("the inspector has not been built: run `make build` in the checkout")
    data = json.dumps(reports, separators=(",", ":")).replace("<", "\\u003c")
    _replace_file(Path(path).expanduser(), TEMPLATE.read_text(encoding="utf-8").replace(_SLOT, data, 1))


def _replace_file(path: Path, text: str) -> None:
    """Writes beside the file and renames, so that a failure leaves the old file whole."""
    if path.exists() and not path.is_file():
        path.write_text(text, encoding="utf-8")  # a pipe or a device must not be renamed over
        return
    target = path.resolve()
    draft = target.with_name(f".addebug-{uuid.uuid4().hex}.tmp")
    try:
        draft.write_text(text, encoding="utf-8")
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if draft.exists():
            draft.unlink()

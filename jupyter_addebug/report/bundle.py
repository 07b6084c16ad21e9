"""The forms in which a notebook receives a report."""

from .packing import Json
from .static_html import report_html
from .stored import MIME_TYPE
from .text import report_text


def mime_bundle(stored: Json) -> Json:
    return {MIME_TYPE: stored, "text/html": report_html(stored), "text/plain": report_text(stored)}

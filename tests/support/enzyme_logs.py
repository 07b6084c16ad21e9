"""The sample Enzyme logs."""

from pathlib import Path
from typing import NamedTuple

SAMPLES = Path(__file__).parents[1] / "enzyme" / "samples"


class Constructed(NamedTuple):
    kind: str
    code: str
    location: str
    mode: str
    words: list[str]
    text: str


def _constructed():
    for section in (SAMPLES / "constructed.txt").read_text(encoding="utf-8").split("\n=== ")[1:]:
        heading, _, text = section.partition("\n")
        name, kind, code, location, mode, words = (cell.strip() for cell in heading.split("|"))
        yield name, Constructed(kind, code, location, mode, words.split(" ; "), text + "\n")


CONSTRUCTED = dict(_constructed())
LOGS = {name: sample.text for name, sample in CONSTRUCTED.items()} | {
    path.stem: path.read_text(encoding="utf-8") for path in sorted(SAMPLES.glob("*.log"))
}

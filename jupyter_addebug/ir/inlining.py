"""Which functions to leave out of inlining, so that a program grows no more than in proportion to its size."""

import re
from collections import Counter

from .flow import reverse_postorder
from .lexer import name_of

_SYMBOL = r'@"[^"]*"|@[-\w.$]+'
_BODY = re.compile(rf"^define [^@\n]*({_SYMBOL})\(.*\n((?:.*\n)*?)\}}", re.M)
_CALLEE = re.compile(rf"({_SYMBOL})\(")
# The lines of unoptimised IR that inlining one function's further calls may add.
_MOST_ADDED_LINES = 3000


def too_costly_to_inline(text: str, entry: str) -> set[str]:
    bodies = {name_of(name): body for name, body in _BODY.findall(text)}
    calls = {
        name: Counter(callee for callee in map(name_of, _CALLEE.findall(body)) if callee in bodies)
        for name, body in bodies.items()
    }
    call_sites = Counter(callee for counts in calls.values() for callee in counts.elements())
    sizes: dict[str, int] = {}
    costly = set()
    for name in reversed(reverse_postorder(entry, calls.__getitem__)):
        size = bodies[name].count("\n") + sum(sizes.get(callee, 0) * count for callee, count in calls[name].items())
        if size * (call_sites[name] - 1) > _MOST_ADDED_LINES:
            costly.add(name)
        else:
            sizes[name] = size
    return costly

"""Programs that mark, with `# expect: CODE`, each line where `debug` must report something."""

import inspect
import linecache
import re

import numpy as np
import pytest

import jupyter_addebug as ad


class Cases(list):
    """`@cases(*args, **options)` adds a function with its call. `cases.each` runs a test on all of them."""

    def __call__(self, *args, **options):
        def add(function):
            arguments = [np.array(arg, float) if isinstance(arg, list) else arg for arg in args]
            label = "-".join([function.__name__, *(str(value) for value in options.values())])
            self.append(pytest.param(function, arguments, options, id=label))
            return function

        return add

    @property
    def each(self):
        return pytest.mark.parametrize(("function", "arguments", "options"), self)


def findings(report):
    return [found for found in report.diagnostics if found.severity != "note"]


def marked(found):
    """The code that the diagnostic's line expects."""
    line = linecache.getline(found.location.file, found.location.line) if found.location else ""
    return match[1] if (match := re.search(r"# expect: (\S+)", line)) else None


def assert_found_as_marked(function, arguments, options):
    """Every finding is on a line marked for it, and every mark in the function itself has its finding."""
    report = ad.debug(function, *arguments, **options)
    assert findings(report), report
    assert [found.code for found in findings(report)] == [marked(found) for found in findings(report)], report
    lines, first = inspect.getsourcelines(function)
    wanted = {number for number, line in enumerate(lines, first) if "# expect" in line}
    assert wanted <= {found.location.line for found in findings(report)}, report
    return report


def assert_clean(function, arguments, options, verdicts=("agrees",)):
    report = ad.debug(function, *arguments, **options)
    assert not findings(report), report
    assert report.check.verdict in verdicts, report
    return report


def only_finding(function, *arguments, **options):
    report = ad.debug(function, *arguments, **options)
    assert len(findings(report)) == 1, report
    return findings(report)[0]


def source_of(span):
    return linecache.getline(span.file, span.line).partition("#")[0].strip()

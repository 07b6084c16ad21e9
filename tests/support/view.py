"""Finds the parts of the inspector, wherever it is drawn."""

from pathlib import Path


def section(view, name):
    return view.locator(f'[data-section="{name}"]')


def node(view, name):
    return view.locator(f'[data-function="{name}"]')


def rows(view, name, selector="", text=None):
    return section(view, name).locator(f".ad-row{selector}", has_text=text)


def press(view, name):
    view.get_by_role("button", name=name).first.click()


def downloaded(view, button):
    with view.page.expect_download() as download:
        press(view, button)
    return Path(download.value.path()).read_text(encoding="utf-8")


def clipboard(view):
    return view.page.evaluate("navigator.clipboard.readText()")

"""Small ipywidgets, laid out the same way everywhere."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from ..redaction import redact
from ..views import markup as m


def html(*parts: object) -> w.HTML:
    return w.HTML(m.frame(*parts) if parts else "", layout={"margin": "0 2px"})


def button(label: str, action: Callable[[], object], **options: Any) -> w.Button:
    made = w.Button(description=label, layout={"width": "auto", "min_width": "6em"}, **options)
    made.on_click(lambda _: action())
    return made


def field(kind: Any, label: str, **options: Any) -> Any:
    return kind(description=label, layout={"width": "auto"}, style={"description_width": "7.5em"}, **options)


def row(*children: w.Widget) -> w.HBox:
    return w.HBox(children, layout={"flex_flow": "row wrap", "align_items": "center"})


def section(title: str, *children: w.Widget) -> w.VBox:
    """A part that opens at a click. Unlike an Accordion, the keyboard can reach it."""
    body = w.VBox(children, layout={"display": "none", "margin": "0 0 6px 1em"})

    def toggle() -> None:
        opening = body.layout.display == "none"
        body.layout.display, handle.icon = (None, "caret-down") if opening else ("none", "caret-right")

    handle = button(title, toggle, icon="caret-right", style={"button_color": "transparent"})
    handle.layout.align_self = "flex-start"
    return w.VBox([handle, body])


def discard(widget: w.Widget) -> None:
    """A widget that is merely dropped stays in the kernel and the page for good."""
    for part in [*getattr(widget, "children", ()), getattr(widget, "layout", None), getattr(widget, "style", None)]:
        if part:
            discard(part)
    widget.close()


def replace_children(box: w.Box, *children: w.Widget) -> None:
    old, box.children = box.children, children
    for widget in old:
        if widget not in children:
            discard(widget)


def hide_secrets(text: w.Widget) -> str:
    """The text of a box, with any known key taken out of the box too."""
    text.value = redact(text.value)
    return str(text.value)

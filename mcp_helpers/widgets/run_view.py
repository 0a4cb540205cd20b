"""A run with all its detail, drawn as it grows."""

import ipywidgets as w

from ..record import Run
from ..views import markup as m
from ..views import page
from .controls import html

LAZY = "content-visibility:auto;contain-intrinsic-size:auto 8em"  # the page lays out only what is on screen


class RunView(w.VBox):
    """A finished iteration is never drawn again, since that would close whatever the reader has opened in it."""

    children: tuple[w.Widget, ...]

    def __init__(self, run: Run) -> None:
        self.run, self.settled = run, 0
        self.head, self.foot, self.live = html(), html(), html()
        super().__init__([self.head, self.live, self.foot])
        self.refresh()

    def __repr__(self) -> str:
        return repr(self.run)

    def refresh(self) -> None:
        run = self.run
        steps = run.iterations[self.settled :]
        finished = steps[:-1] if run.status == "running" else steps
        self.head.value = m.frame(page.head(run))
        if finished:  # all in one widget: 300 widgets would take seconds
            style = LAZY if len(finished) > 30 else ""
            self.live.value = m.frame(*(m.tag("div", page.iteration(run, step), style=style) for step in finished))
            self.settled += len(finished)
            self.live = html()
            self.children = (*self.children[:-1], self.live, self.foot)
        self.live.value = m.frame(*(page.iteration(run, step) for step in steps[len(finished) :]))
        self.foot.value = m.frame(page.foot(run))

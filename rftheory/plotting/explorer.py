"""A live map of any model, with a slider for each other parameter."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Mapping
from concurrent import futures
from contextvars import copy_context
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.backend_bases import TimerBase
from matplotlib.backends.backend_webagg_core import FigureCanvasWebAggCore
from matplotlib.colorbar import Colorbar
from matplotlib.lines import Line2D
from matplotlib.text import Text

from rftheory.core.text import printable
from rftheory.plotting.explore_view import Picture, View
from rftheory.plotting.explore_widgets import LiveFigure, ValueSlider
from rftheory.plotting.maps import plot_phase_map
from rftheory.plotting.style import as_text

_FRAME_SECONDS, _TICK_MILLISECONDS, _REFINEMENT = 0.2, 10, 9
_HINT = "Click a cell for its terms. Press P to print the command that redraws this view."


class Explorer:
    """The window that `explore` opens.

    Attributes:
        figure: Its Matplotlib figure.
        sliders: Each parameter's slider, which has `value`, `values` and `choose(value)`.
    """

    def __init__(
        self, figure: LiveFigure, view: View, stops: Mapping[str, list[Any]],
        starts: Mapping[str, Any], command: Callable[[View], str],
    ) -> None:  # fmt: skip
        self.figure, self._view, self._command = figure, view, command
        # Threads compute, so that compiling freezes no slider. A click need not wait for a map.
        self._for_sliders, self._for_clicks = (futures.ThreadPoolExecutor(1) for _ in range(2))
        self._jobs: dict[str, futures.Future[Any]] = {}
        self._is_open, self._is_due = True, False
        self._timer: TimerBase | None = None
        self._picture: Picture | None = None
        self._refusal: Exception = ValueError("the window was closed before its map was drawn")
        self._cell: dict[str, int] = {}
        self._is_scale_old = False
        self._lay_out(stops, starts)
        figure.moving = self._moving
        # The first picture is made here, so that a mistake in the arguments is raised.
        self._paint(view.picture(0, lambda: True), keeps_scale=False)
        self._ax.set(xlim=self._ax.get_xlim(), ylim=self._ax.get_ylim())
        self._refine()
        for name, slider in self.sliders.items():
            slider.on_changed(lambda _, name=name: self._on_slide(name))  # type: ignore[misc]
        figure.canvas.mpl_connect("button_press_event", self._on_click)
        figure.canvas.mpl_connect("button_release_event", lambda _: self._schedule())
        figure.canvas.mpl_connect("key_press_event", self._on_key)
        figure.canvas.mpl_connect("close_event", self._on_close)
        self._schedule()

    def __repr__(self) -> str:
        return f"<Explorer of {self._view.model.name!r}>"

    def command(self) -> str:
        """What redraws the view as a still picture. The key P prints it."""
        return self._command(self._view)

    def wait(self) -> xr.Dataset:
        """Finish the map at the sliders' positions, and return it, or raise why there is none."""
        self.step()
        while self._jobs:
            futures.wait(self._jobs.values())
            self.step()
        if self._picture is None:
            raise self._refusal
        return self._picture.dataset

    def _lay_out(self, stops: Mapping[str, list[Any]], starts: Mapping[str, Any]) -> None:
        figure, model = self.figure, self._view.model
        figure.stale_callback = None
        self._ax = figure.add_axes((0.07, 0.21, 0.44, 0.72), navigate=False)
        self._key: Colorbar | None = None
        self._marker = Line2D([], [], marker="o", markersize=9, color="black", fillstyle="none")
        self._marker.set(transform=self._ax.transData, figure=figure)
        height = min(0.038, 0.5 / max(len(stops), 1))
        self.sliders = {
            name: ValueSlider(
                figure.add_axes((0.78, 0.96 - height * (row + 1), 0.15, 0.85 * height)),
                model.parameters[name].label, stops[name], starts[name],
            )
            for row, name in enumerate(stops)
        }  # fmt: skip
        self._held: ValueSlider | None = None
        words = figure.add_axes((0, 0, 1, 1), navigate=False, zorder=-1)
        words.set_axis_off()
        plain: dict[str, Any] = {"parse_math": False, "va": "top", "fontsize": "small"}
        top = 0.93 - height * len(stops)
        self._labels = words.text(0.87, top, "", ha="right", linespacing=1.5, **plain)
        self._numbers = words.text(0.885, top, "", linespacing=1.5, **plain)
        self._progress = words.text(0.07, 0.15, "", **plain)
        self._status = words.text(0.02, 0.115, "", **plain)
        self._notice = words.text(0.29, 0.57, "", ha="center", va="center", parse_math=False)
        chosen = [
            (name, self._view.values.get(name, c.default)) for name, c in model.choices.items()
        ]
        heading = [f"{name}: {getattr(value, '__name__', value)!s:.30}" for name, value in chosen]
        words.text(0.29, 0.945, ", ".join([model.name, *heading]), ha="center", parse_math=False)
        if isinstance(figure.canvas, FigureCanvasWebAggCore):
            # A browser that falls behind drops frames. It is sent only what has changed since the
            # last, and so would keep bits of old maps, unless the picture is not quite opaque.
            figure.patch.set_alpha(254 / 255)
        if figure.canvas.manager is not None:
            figure.canvas.manager.set_window_title("rftheory explore")
            # Matplotlib's own keys would change the scales of the map and of the sliders.
            figure.canvas.mpl_disconnect(figure.canvas.manager.key_press_handler_id or 0)

    def _moving(self) -> list[Artist]:
        ax, texts = self._ax, (self._numbers, self._progress, self._notice)
        legend = [ax.legend_] if ax.legend_ else []
        held = self._held.parts if self._held else []
        return [*ax.collections, *ax.spines.values(), *legend, self._marker, *held, *texts]

    def _on_slide(self, name: str) -> None:
        slider = self.sliders[name]
        if slider is not self._held:
            self._held = slider
            self.figure.forget_backdrop()
        self._view, self._picture = self._view.moved({name: slider.value}), None
        self._clear("computing…")
        self._start_map(self._view.pace)
        self._start_terms(self._for_sliders)

    def _on_click(self, event: Any) -> None:
        if event.inaxes is self._ax:
            scales, place = (self._ax.xaxis, self._ax.yaxis), (event.xdata, event.ydata)
            for (name, axis), scale, at in zip(self._view.axes.items(), scales, place, strict=True):
                spaced = scale.get_transform().transform(np.append(axis, at))
                self._cell[name] = int(abs(spaced[:-1] - spaced[-1]).argmin())
            self._marker.set_data(*([self._view.axes[n][i]] for n, i in self._cell.items()))
            self._start_terms(self._for_clicks)

    def _on_key(self, event: Any) -> None:
        if event.key in ("p", "P"):
            print(printable(self.command()), flush=True)
            # A notebook does not show what a widget prints.
            self._say(self.command())
            self.figure.canvas.draw_idle()

    def _on_close(self, _: Any) -> None:
        self._is_open = False

    def _start(self, job: str, thread: futures.Executor, *call: Any) -> None:
        """The result of the job that this replaces is never looked at."""
        if job in self._jobs:
            self._jobs[job].cancel()
        context = copy_context()
        self._jobs[job] = thread.submit(lambda: context.run(*call))

    def _start_map(self, cells: int) -> None:
        def is_wanted() -> bool:
            return self._is_open and view is self._view

        view = self._view
        self._start("map", self._for_sliders, view.picture, cells, is_wanted)

    def _start_terms(self, thread: futures.Executor) -> None:
        if self._cell:
            self._numbers.set_text("…")
            self._start("terms", thread, self._view.terms, dict(self._cell))
        self._is_due = True
        self._schedule()

    def _refine(self) -> None:
        if self._picture and self._picture.computed != self._view.shape:
            self._start_map(max(_REFINEMENT * math.prod(self._picture.computed), self._view.pace))

    def _schedule(self) -> None:
        if self._timer is None and self._is_open:
            self._timer = self.figure.canvas.new_timer(interval=_TICK_MILLISECONDS)
            self._timer.single_shot = True
            self._timer.add_callback(self._on_timer)
            self._timer.start()

    def _on_timer(self) -> None:
        self._timer = None
        if self._is_open:
            self.step()
        if self._jobs:
            self._schedule()

    def step(self) -> None:
        """Draw one frame, with whatever has been computed. The window's timer calls it."""
        # A short wait lets a fast model's map appear together with its slider's new position.
        futures.wait(self._jobs.values(), _FRAME_SECONDS if self._is_due else 0)
        done = {job: self._jobs.pop(job) for job in [*self._jobs] if self._jobs[job].done()}
        is_dragged = bool(self._held and self._held.drag_active)
        is_rescaled = self._is_scale_old and not is_dragged and self._picture is not None
        try:
            if "map" in done or is_rescaled:
                picture = done["map"].result() if "map" in done else self._picture
                self._paint(picture, keeps_scale=is_dragged)
            if "map" in done:
                self._refine()
        except Exception as error:
            self._picture, self._refusal = None, error
            self._clear(_reason(error))
        if "terms" in done:
            self._list(done["terms"])
        if done or is_rescaled or self._is_due:
            if self._picture is None:
                self._say(_HINT)
            self._is_due = False
            self.figure.canvas.draw()

    def _clear(self, notice: str) -> None:
        for artist in (*self._ax.collections, *self._ax.lines, *filter(None, [self._ax.legend_])):
            artist.remove()
        self._notice.set_text(textwrap.fill(notice, 55))
        self._marker.set_visible(not notice)
        self._progress.set_text("")

    def _paint(self, picture: Picture | None, keeps_scale: bool) -> None:
        """During a drag the colours keep their meaning, and the colour bar need not be drawn."""
        if picture is None:
            return
        self._clear("")
        style = {**self._view.style, "quantity": self._view.quantity}
        held = self._key.norm if self._key and keeps_scale else None
        style |= {"limit": held.vmax} if held else {}
        plot_phase_map(picture.dataset, self._ax, colorbar=False, **style)
        self._ax.set_title("")
        mesh, self._picture = self._ax.collections[0], picture
        self._is_scale_old = keeps_scale
        if type(mesh.norm) is type(held):
            mesh.set_norm(held)
        else:
            if self._key:
                self.figure.delaxes(self._key.ax)
            self._key = self.figure.colorbar(
                mesh,
                cax=self.figure.add_axes((0.52, 0.21, 0.015, 0.72), navigate=False),
                label=as_text(picture.dataset[self._view.quantity].long_name),
                extend="both" if mesh.norm.vmin else "max",
            )
            self.figure.forget_backdrop()
        if picture.computed != self._view.shape:
            self._progress.set_text("coarse: {} × {} cells so far".format(*picture.computed))
        self._say(" ".join(f"Caution: {caution}." for caution in picture.cautions) or _HINT)

    def _list(self, terms: futures.Future[list[tuple[str, float]]]) -> None:
        error = terms.exception()
        rows = [] if error else terms.result()
        reason = textwrap.fill(_reason(error), 40) if error and self._picture else ""
        self._write(self._labels, reason or "\n".join(label for label, _ in rows))
        self._numbers.set_text("\n".join(f"{value:.6g}" for _, value in rows))

    def _say(self, text: str) -> None:
        # It ends short of a long list of terms.
        lines = textwrap.fill(printable(text), 108, break_on_hyphens=False, max_lines=5)
        self._write(self._status, lines)

    def _write(self, place: Text, text: str) -> None:
        """For words that seldom change, and so are part of the backdrop."""
        if text != place.get_text():
            place.set_text(text)
            self.figure.forget_backdrop()


def _reason(error: BaseException) -> str:
    return printable(str(error) if isinstance(error, ValueError) else repr(error))

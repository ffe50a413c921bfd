"""A slider over a list of values, and a figure that redraws only what moves."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.widgets import Slider

from rftheory.plotting.style import COST_COLOUR


class ValueSlider(Slider):
    """Its positions are evenly spaced, so they can include 0, inf, None and "optimal"."""

    drawon = False

    def __init__(self, ax: Axes, label: str, values: Sequence[Any], start: Any) -> None:
        self.values = list(values)
        super().__init__(
            ax, label, 0, len(self.values) - 1, valinit=self.values.index(start), valstep=1,
            color=COST_COLOUR, initcolor="none",
        )  # fmt: skip
        self.label.set(x=-0.06, fontsize="small", parse_math=False)
        self.valtext.set(x=1.06, fontsize="small", text=self._shown)

    @property
    def value(self) -> Any:
        return self.values[round(self.val)]

    @property
    def parts(self) -> list[Artist]:
        """Those that change with the value."""
        return [self.poly, *self.ax.lines, self.valtext]

    @property
    def _shown(self) -> str:
        if isinstance(self.value, bool):
            return "yes" if self.value else "no"
        return f"{self.value:g}" if isinstance(self.value, int | float) else self.value or "not set"

    def set_val(self, val: float) -> None:
        super().set_val(val)
        self.valtext.set_text(self._shown)

    def choose(self, value: Any) -> None:
        """Move to this value, as a drag would."""
        if value not in self.values:
            raise ValueError(f"this slider has no position {value!r}; it has {self.values}")
        self.set_val(self.values.index(value))


class LiveFigure(Figure):
    """Ticks and labels take most of a frame's time, so a picture of them is kept and pasted.

    Doing this in `draw`, and not by blitting, also serves a notebook, whose canvas cannot blit.
    """

    moving: Callable[[], Iterable[Artist]] = staticmethod(tuple)
    _backdrop: tuple[Any, ...] = (None,)

    def forget_backdrop(self) -> None:
        self._backdrop = (None,)

    def draw(self, renderer: RendererBase) -> None:
        moving = list(self.moving())
        is_live = isinstance(renderer, RendererAgg) and not self.canvas.is_saving()
        key = (renderer, self.bbox.bounds, self.dpi)
        if is_live and self._backdrop[0] == key:
            renderer.restore_region(self._backdrop[1])  # type: ignore[attr-defined]
        else:
            for artist in moving:
                artist.set_animated(True)
            super().draw(renderer)
            for artist in moving:
                artist.set_animated(False)
            if is_live:
                self._backdrop = key, renderer.copy_from_bbox(self.bbox)  # type: ignore[attr-defined]
        # While it saves, Matplotlib draws the animated artists too.
        for artist in () if self.canvas.is_saving() else moving:
            artist.draw(renderer)

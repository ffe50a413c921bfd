"""A Matplotlib backend on which the explorer runs without a display, for tests and benchmarks."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.backend_bases import FigureManagerBase, MouseEvent, TimerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.widgets import Slider

BACKEND = f"module://{__name__}"


class _Timer(TimerBase):
    """It never fires. The caller draws each frame, with `step` or `wait`."""


class _Manager(FigureManagerBase):
    def show(self) -> None:
        pass


class FigureCanvas(FigureCanvasAgg):
    manager_class = _Manager

    def new_timer(self, *arguments: Any, **keywords: Any) -> TimerBase:
        return _Timer(*arguments, **keywords)


def mouse(event: str, ax: Artist, x: float, y: float) -> None:
    """Send "button_press", "motion_notify" or "button_release" at a point of these axes' data."""
    canvas, name = ax.figure.canvas, f"{event}_event"
    canvas.callbacks.process(name, MouseEvent(name, canvas, *ax.transData.transform((x, y)), 1))


def drag(slider: Slider, position: int) -> None:
    """Move a slider with the mouse, and keep the button down."""
    mouse("motion_notify" if slider.drag_active else "button_press", slider.ax, position, 0.5)

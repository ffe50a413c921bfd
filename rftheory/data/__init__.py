"""Read real data: tables, .npz files and the standard image sets."""

from rftheory.data.dataset import Data
from rftheory.data.sources import load_data

__all__ = ["Data", "load_data"]

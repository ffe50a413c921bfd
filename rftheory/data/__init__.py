"""Read real data: MNIST, Fashion-MNIST, the embedded digits, .npz and CSV."""

from rftheory.data.dataset import Data
from rftheory.data.sources import load_data

__all__ = ["Data", "load_data"]

"""The public functions and classes: thin, with real signatures, over `analysis` and `models`."""

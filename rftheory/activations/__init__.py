"""Activations: their names, their Gaussian moments, and the functions themselves."""

"""Plots of maps and plans, and the paper's figures."""

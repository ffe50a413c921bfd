"""Plans for a budget, and the models that they hand over."""

"""What can be evaluated: Gaussian inputs, and any spectrum."""

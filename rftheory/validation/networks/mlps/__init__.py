"""MLPs in any abc-parametrization, and the studies that measure them."""

"""SymPy: the derivation, its limits, activation moments and code generation."""

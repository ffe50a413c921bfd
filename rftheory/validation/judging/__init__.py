"""Compare results with the theory, in verdicts, words and plots."""

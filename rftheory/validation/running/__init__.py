"""Studies, their settings and units, and where they run."""

"""Workers, their supervision, and the sweep over local devices or a cluster."""

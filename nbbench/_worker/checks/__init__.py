"""Whether a variant's results are right."""

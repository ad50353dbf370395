"""Choose which states of a large space to measure."""

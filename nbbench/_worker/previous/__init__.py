"""Time the previous revision's code again, beside the new."""

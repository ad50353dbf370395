"""An explanation, as DataFrames and as a display."""

"""The live widgets below a cell."""

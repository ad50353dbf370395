"""The table of results, as HTML and as text."""

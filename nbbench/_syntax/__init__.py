"""From the text of a cell or a command line to a benchmark."""

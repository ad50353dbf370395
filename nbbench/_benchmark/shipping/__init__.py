"""From a benchmark's rows to what goes into a program: one configuration, or a table of winners."""

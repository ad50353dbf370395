"""Check a benchmark on other sizes and values than its own, and shrink what fails."""

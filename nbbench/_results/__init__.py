"""Results as a DataFrame: comparison, the journal and file formats."""

"""A state's arrays: finding, guarding and restoring them."""

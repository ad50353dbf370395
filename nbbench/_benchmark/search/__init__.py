"""A search: its batches, its finals, and what people read of it."""

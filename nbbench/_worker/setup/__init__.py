"""Running the user's Python for one state."""

"""Plain values that both processes use."""

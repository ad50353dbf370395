"""The notebook's side of a sweep: starting workers, supervising them, and choosing devices."""

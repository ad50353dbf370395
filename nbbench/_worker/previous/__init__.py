"""Time code again from its recipe: the previous revision's, or that of a search's other states."""

"""The set-up of a published problem: its inputs, its reference and its tests, around one solution."""

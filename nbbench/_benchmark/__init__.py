"""A benchmark: its definition, its sweeps and its measurements.

This file imports nothing, because workers unpickle `Hooks` and must not load pandas.
"""

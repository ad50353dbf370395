"""The ``nbbench`` command."""

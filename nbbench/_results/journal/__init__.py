"""The record of every run: one append-only file of JSON lines each."""

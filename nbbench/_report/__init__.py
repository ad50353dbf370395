"""Plots and tables, as functions of a DataFrame."""

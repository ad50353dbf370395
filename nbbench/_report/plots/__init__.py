"""Plots of a DataFrame of results."""

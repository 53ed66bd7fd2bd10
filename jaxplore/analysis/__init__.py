"""Measures of what a search found."""

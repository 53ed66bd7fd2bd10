"""Experiments by name: the table of systems and methods, presets, and files of settings."""

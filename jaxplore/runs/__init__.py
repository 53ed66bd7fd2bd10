"""Whole experiments: presets, the loop on the host, and the folder of results."""

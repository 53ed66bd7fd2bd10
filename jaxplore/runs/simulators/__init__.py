"""Simulators outside JAX: calling them, reading what they give, and keeping each result."""

"""Explorers, which decide what to try next."""

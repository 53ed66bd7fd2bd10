"""Creatures: compact patterns of Lenia that keep their mass for good."""

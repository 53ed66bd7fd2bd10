"""Running and opening a search from Python, and what one then does with it."""

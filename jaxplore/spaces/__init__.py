"""Goal spaces, which describe outcomes as codes."""

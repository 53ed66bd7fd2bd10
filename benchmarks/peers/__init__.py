"""The same work in other libraries. Each module imports its own peer, and no other."""

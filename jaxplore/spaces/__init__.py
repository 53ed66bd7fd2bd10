"""How outcomes are described."""

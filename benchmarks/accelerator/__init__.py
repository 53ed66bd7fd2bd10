"""The staged benchmark, which gets figures from an accelerator in whatever time there is."""

"""Systems, which are what a search explores."""

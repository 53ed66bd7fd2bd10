"""What can be explored."""

"""What systems, spaces and explorers share: protocols, the archive, and the use of devices."""

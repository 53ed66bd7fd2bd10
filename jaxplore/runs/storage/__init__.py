"""What a run leaves on the disk: its folder, its saves, and exports."""

"""The one run loop, and what surrounds it: opening a run, saving on time, and failures."""

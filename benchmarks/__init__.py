"""Speed, as ratios against peers and plain twins measured in one run: `python -m benchmarks`."""

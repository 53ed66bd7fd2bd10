"""Speed, as ratios against plain twins measured in the same run: `python -m benchmarks`."""

"""pairfold against what a user would write instead. Run `python -m benchmarks --help` in the checkout."""

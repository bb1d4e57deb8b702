"""The fault harness: `make chaos`, or `python -m tests.chaos --help`."""

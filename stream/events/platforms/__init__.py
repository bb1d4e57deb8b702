"""One module for each format of record. Each has `recognises` and `read`."""

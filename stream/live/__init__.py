"""What a copy of `serve` holds in memory to answer from the newest counts, and keeping it so."""

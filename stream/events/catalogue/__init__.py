"""A publisher's records about its items: their format, and the `[catalogue]` table."""

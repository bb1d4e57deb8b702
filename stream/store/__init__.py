"""The state in Redis: counts, marks, sealed blocks and the leader's lease."""

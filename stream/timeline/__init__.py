"""When intervals close and which refresh is due. Pure: no I/O, and clocks are passed in."""

"""The signal-stream command."""

"""The service's long-running loops."""

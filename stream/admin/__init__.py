"""One-shot jobs for an operator: checking the servers, and resetting the service."""

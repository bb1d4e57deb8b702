"""From counts to lists: the one path that the service and the file commands share."""

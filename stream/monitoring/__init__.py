"""Logs, heartbeats, status, health checks and metrics."""

"""Scoring items for a user."""

"""Streaming user profiles and similar-user lists, on the bag-of-signals model."""

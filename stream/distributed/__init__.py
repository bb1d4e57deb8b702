"""A refresh spread over a Ray cluster, with the code that one machine runs. See docs/ray.md."""

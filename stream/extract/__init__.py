"""From posts and the articles that they link to, to concepts. Needs the `enrich` extra."""

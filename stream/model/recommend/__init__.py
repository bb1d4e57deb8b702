"""Ranking items for a user, by numbers. docs/recommendations.md describes the model.

`reads` holds what has happened, `candidates` and `features` turn it into a table for one request,
`scoring` ranks that table, and `fitting` learns its weights. `ranker` puts them together.
"""

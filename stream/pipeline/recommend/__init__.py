"""The ranker of `model/recommend/` by names: for one request, and for every user at a refresh."""

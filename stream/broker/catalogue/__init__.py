"""The topics of the catalogue: following them, and writing to them."""

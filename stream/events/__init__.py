"""What comes in: the record schemas, their decoding and the file readers."""

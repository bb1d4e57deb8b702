"""Signals, the wavelet, similarities and search: arrays in, arrays out, no I/O."""

"""Splits and leakage, on arrays. No Beam."""

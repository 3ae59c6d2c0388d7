"""Thin PTransforms: read, join, fold, write."""

"""Tokenizers and vocabularies. No Beam."""

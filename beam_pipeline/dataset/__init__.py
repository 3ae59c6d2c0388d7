"""A finished dataset: its manifest, how it is published, and how it is verified. No Beam."""

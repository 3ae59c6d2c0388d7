"""One file a recipe: its settings and its pipeline."""

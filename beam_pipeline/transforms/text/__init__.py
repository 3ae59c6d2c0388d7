"""The steps of the recipes for text."""

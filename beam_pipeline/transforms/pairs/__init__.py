"""The steps of `pairs`: reading items and labels, joining them, and dividing the pairs into folds."""

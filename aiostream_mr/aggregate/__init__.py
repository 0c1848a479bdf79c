"""Folds the values of each key into a few results, with no reducer program."""

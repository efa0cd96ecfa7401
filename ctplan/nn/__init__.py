"""Torch modules and their losses, one file for each method."""

"""Infer fixed-width instructions: their width and their fields."""

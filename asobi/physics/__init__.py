"""Geometry and models of motion that belong to no particular game."""

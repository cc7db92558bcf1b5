"""Rig files: what one robot is made of, its sizes and limits, and where it plays."""

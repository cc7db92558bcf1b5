"""Rig files. A rig describes one robot: its devices, its sizes and limits, and the place where it plays."""

"""The one environment, the one vector environment, simulated people, and a folder per game."""

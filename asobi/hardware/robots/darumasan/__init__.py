"""The darumasan robot."""

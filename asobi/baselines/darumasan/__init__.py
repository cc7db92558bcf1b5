"""The darumasan paper's controllers."""

"""Training and tuning policies, and exporting them and their episodes."""

"""The darumasan robot: a wheeled base with a telescopic arm, an avatar that speaks and points, and a button."""

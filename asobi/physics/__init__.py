"""Models of motion with no game in them."""

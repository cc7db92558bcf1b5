"""The ping-pong robot."""

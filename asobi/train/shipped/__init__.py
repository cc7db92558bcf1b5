"""What the recipes of the shipped `learned` policies need. The recipes themselves are in `asobi/games/`."""

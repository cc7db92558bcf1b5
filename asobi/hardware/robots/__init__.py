"""A folder for each game's robot, and `wheeled` for what two of them share."""

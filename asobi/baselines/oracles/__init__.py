"""The benchmark's `oracle` rows: hand-coded policies that read the truth, to show how much room a track leaves.

Each takes the `Batch` that it plays in, and ignores or overwrites what the robot senses. It is asked when any policy
would be, and has the same body. It is not optimal, so the room is at least what it shows. No robot can run one.
"""

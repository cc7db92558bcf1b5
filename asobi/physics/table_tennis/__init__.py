"""The table-tennis ball, the table and the racket."""

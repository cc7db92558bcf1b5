"""Finding and tracking a table-tennis ball and a racket with fixed cameras."""

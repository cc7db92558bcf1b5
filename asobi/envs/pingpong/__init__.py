"""`PingPong`: return one table-tennis ball, as in section 2 of the FORPHEUS paper. Start reading at `task`.

All positions are in the table's frame. Its origin is the middle of the table's top, x is across the table, y is along
it, and z is up. The robot is at negative y, and the human player at positive y.
"""

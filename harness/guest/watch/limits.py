"""The limits that keep a summary small, and quick to make."""

# A longer sequence has a leaf for each of its FIRST_ITEMS only, and blocks for all.
LONGEST_SHORT_SEQUENCE = 64
FIRST_ITEMS = 4
# Once a summary has this many leaves, short sequences go into blocks too.
MOST_LEAVES = 4000
# A longer text that is no result is taken as the sequence of its lines.
LONGEST_TEXT = 2000
# A wider table is taken as one array, and a list of wider tuples is not split into columns.
MOST_COLUMNS = 500
MOST_TUPLE_COLUMNS = 16
# A larger sparse matrix is not made dense.
LARGEST_DENSE = 10**6
# A value that only shows where the sides part is followed this far down.
SHALLOW_DEPTH = 8
# Past this depth, a result is taken as text.
GREATEST_DEPTH = 100
# Python's own objects take this many times as long as an array's numbers.
OBJECT_COST = 20

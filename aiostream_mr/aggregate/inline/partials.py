"""What map tasks tell reducers of each key.

A partial result is a line: the key's fields, a tag, and a text. With ROW_TAG the text has a value
for each column, perhaps after the table's place in the input. With a later tag it is one value that
the table could not hold, for one column.
"""

from typing import Final

ROW_TAG: Final = 48
POSITION_TEXT: Final = 24  # The length of a place.
SLASH: Final = 47  # Between the sum and the count of a mean.

# What a column does. From FIRST on it has words of its own in a table.
COUNT: Final = 0
DISTINCT: Final = 1
FIRST: Final = 2
LAST: Final = 3
SUM: Final = 4
MEAN: Final = 5
MIN: Final = 6
MAX: Final = 7

FUNCTION_NAMES = ("count", "distinct", "first", "last", "sum", "mean", "min", "max")

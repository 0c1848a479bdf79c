"""The order of records: sort keys, groups, and the options that choose them."""

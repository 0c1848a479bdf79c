"""Emits `customer<TAB>tag<TAB>...` for the rows of either table. A name's tag sorts first."""

import os
import sys

is_customers = os.environ["mapreduce_map_input_file"].endswith("/customers.tsv")  # noqa: SIM112
for line in sys.stdin:
    fields = line.rstrip("\n").split("\t")
    if is_customers:
        customer, name = fields
        print(customer, "0", name, sep="\t")
    else:
        order, customer, item = fields
        print(customer, "1", order, item, sep="\t")

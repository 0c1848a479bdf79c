"""`--report`: the facts of one run, as JSON or as a page."""

"""Each kind of source as a `Table`, with nothing judged yet."""

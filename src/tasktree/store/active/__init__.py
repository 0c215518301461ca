"""Jobs that have not finished: from a caller's insert, through each stage of waiting, to an agent's claim."""

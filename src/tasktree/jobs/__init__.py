"""Jobs: asking for them, handing them to workers, and what follows their end."""

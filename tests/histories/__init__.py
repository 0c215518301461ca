"""Random histories of a site: what people do to it, and what must hold whatever they do."""

"""Whether the site and its servers are well."""

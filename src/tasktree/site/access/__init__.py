"""Who may use the pages and the HTTP calls, and the record of what they did."""

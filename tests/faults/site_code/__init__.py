"""The Python of the site under test, copied into its folder."""

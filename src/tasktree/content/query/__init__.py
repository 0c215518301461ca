"""Sitecore query: its syntax, and its evaluation against a tree."""

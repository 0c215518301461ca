"""Imports a Sitecore site: its items, its config, and a Python skeleton for each .NET type."""

"""Reads .config files as Sitecore does, and turns their agents and SiteCron jobs into ours."""

"""The one list of what needs a person, and announcing it."""

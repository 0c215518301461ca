from pathlib import Path


def make_outbox() -> None:
    """Called on activation, in the site's folder. Cleaning up a folder that is missing would fail."""
    Path("outbox").mkdir(0o700, exist_ok=True)

"""Why a schedule did or did not run."""

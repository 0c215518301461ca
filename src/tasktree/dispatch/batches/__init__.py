"""Running claimed jobs in workers, and recording their progress and their ends."""

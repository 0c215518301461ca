"""What follows when an attempt ends: a retry, a verdict, and the steps that waited for it."""

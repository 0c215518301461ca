"""Why, forecast and diff: questions asked of the planner and the store."""

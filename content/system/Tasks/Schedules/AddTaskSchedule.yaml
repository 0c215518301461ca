# An interval starts at once. `every 15 minutes` would wait for the next quarter of an hour.
Command: AddTask
Schedule: 15m
Items: /sitecore/content/Task list

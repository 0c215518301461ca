# Looks every five seconds, but starts a job only when AddTask has queued a work item.
Command: AssignTask
Schedule: 5s
Work item type: assign-task
Teams: [Editorial, Marketing, Support]

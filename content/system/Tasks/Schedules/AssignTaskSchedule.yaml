# Starts a job as soon as AddTask has queued a work item.
Command: AssignTask
Schedule: on arrival
Work item type: assign-task
Teams: [Editorial, Marketing, Support]

# AddTaskSchedule adds its records below this item, in the folder of the same name.
Title: Task list

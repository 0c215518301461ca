title: Reminders
description: Adds a reminder to the task list every 15 minutes, by a schedule that its code saves.
on_activate: {type: reminders, method: save_schedule}
on_deactivate: {type: reminders, method: delete_schedule}

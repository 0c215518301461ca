Type: reminders.add_reminder

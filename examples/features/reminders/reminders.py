"""What a SharePoint feature receiver does: it registers a timer job when activated, and deletes it again."""

from tasktree import ScheduleItem, ScheduleManager, current_job

PATH = "Reminders/AddReminder"


def save_schedule() -> None:
    with ScheduleManager() as schedules:
        schedules.save(
            PATH, command="AddReminder", schedule="15m", parameters={"title": "Read the new comments"}
        )


def delete_schedule() -> None:
    with ScheduleManager() as schedules:
        schedules.delete(PATH)


def add_reminder(schedule: ScheduleItem, title: str) -> None:
    task_list = current_job().get_item("/sitecore/content/Task list")
    if task_list is None:
        raise LookupError("The item /sitecore/content/Task list is missing.")
    # Named by the due time, so that a retry finds its record and adds no second one.
    name = f"Reminder {schedule.due:%Y-%m-%d %H%M%S%z}"
    if current_job().get_item(f"{task_list.path}/{name}") is None:
        task_list.add_child(name, Title=title, Status="New")

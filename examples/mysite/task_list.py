"""A command that adds a record to a list, and a consumer of the work items that it queues."""

from tasktree import Item, ScheduleItem, WorkItem, WorkQueue, current_job


class AddTask:
    def execute(self, items: list[Item], command: Item, schedule: ScheduleItem) -> None:
        # Named by the due time, so that a retry finds its record and adds no second one.
        name = f"Task {schedule.due:%Y-%m-%d %H%M%S%z}"
        for task_list in items:
            path = f"{task_list.path}/{name}"
            if current_job().get_item(path) is None:
                task_list.add_child(name, Title=f"Check the site at {schedule.due:%H:%M}", Status="New")
                current_job().message(f"Added {path}")
            WorkQueue().add("assign-task", {"path": path}, key=path)


class AssignTask:
    def process_work_item(self, work_item: WorkItem, command: Item, schedule: ScheduleItem) -> None:
        task = current_job().get_item(work_item.payload["path"])
        if task is None or task["Status"] != "New":  # A work item may be delivered twice.
            return
        teams, turn = schedule["Teams"], schedule.properties.get("turn", 0)
        task.update(Status="Assigned", Team=teams[turn % len(teams)])
        schedule.properties["turn"] = turn + 1
        current_job().message(f"{task.name} goes to {task['Team']}")

Type: mysite.task_list.AssignTask

Type: mysite.task_list.AddTask

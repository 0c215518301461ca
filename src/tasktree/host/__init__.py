"""What tasktree takes from the machine that it runs on: the time, processes, users, the terminal and the network."""

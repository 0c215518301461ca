"""The programs that tasktree is compared with. Each runs as a process of its own, in the folder of its run."""

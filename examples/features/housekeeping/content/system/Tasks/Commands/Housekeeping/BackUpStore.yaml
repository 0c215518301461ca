Type: tasktree.commands.BackUpStore
Keep: 7

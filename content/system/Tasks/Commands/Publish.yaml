Type: tasktree.commands.Publish
Target: web
Remove missing: true

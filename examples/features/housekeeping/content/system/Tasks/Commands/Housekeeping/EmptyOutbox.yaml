Type: tasktree.commands.CleanUpFiles
Folder: outbox
Pattern: "*.eml"
Older than: 7d

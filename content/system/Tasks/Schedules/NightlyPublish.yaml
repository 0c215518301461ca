# To see it now: tasktree run NightlyPublish --wait
Command: Publish
Schedule: daily at 02:00
Items: /sitecore/content/Home
Timeout: 1h
Retries: 2

# The example site, which `make run` starts. Every key is optional: see docs/configuration.md.
scheduling:
  frequency: 00:05:00
  agents:
    - database: master
      schedule_root: /sitecore/system/Tasks/Schedules
      log_activity: true

databases:
  master: content
  web: examples/published  # Filled by NightlyPublish.

code: [examples]
features: examples/features

# The agent prints the link to its pages.
admin:

# Each mail is written to outbox/ and not sent. To send it, name a server instead.
mail: outbox
# mail: {host: smtp.example.org, user: tasks@example.org, password: "${SMTP_PASSWORD}"}

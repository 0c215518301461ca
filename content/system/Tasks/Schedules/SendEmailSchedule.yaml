# start|end|days|interval: from 3 September 2019 on, every day of the week, every five minutes.
Command: /sitecore/system/Tasks/Commands/SendEmail
Schedule: 20190903|99990101|127|00:05:00
Items: /sitecore/content/Home | /sitecore/content/Home/News
# The agent keeps this field current. The other schedules leave it out, so their files never change.
Last run:
Async: false
Auto remove: false

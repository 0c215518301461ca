Type: tasktree.commands.SendMail
Method: Execute
To: editors@example.org
Subject: Pages to look over
Body: These pages are due for a look.

"""Commands for common tasks, to be named as a Type: `tasktree.commands.RunProgram`."""

from tasktree.commands.backup import BackUpStore
from tasktree.commands.clean_up import CleanUpFiles
from tasktree.commands.mail import SendMail
from tasktree.commands.program import RunProgram, RunShell
from tasktree.commands.publish import Publish
from tasktree.commands.url import CallUrl

__all__ = ["BackUpStore", "CallUrl", "CleanUpFiles", "Publish", "RunProgram", "RunShell", "SendMail"]

"""What operators do, see and are told: logins, switches, the audit, lists of jobs, trouble and messages."""

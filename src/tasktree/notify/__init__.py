"""Who is told about a job, and sending the messages."""

"""The agent under a service manager: its unit, its reports to systemd, and its heartbeat to a monitor."""

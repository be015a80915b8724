"""NYT Connections: the task that comes in the box."""

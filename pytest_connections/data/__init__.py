"""A task's examples: reading them from files, and telling one from another."""

"""The time that a program sees, so that its own deadlines mean the same here as they do in production."""

"""`pytest-connections solve`: helps a person to play a board whose answer is not known.

`board` reads the words, `position` holds the feedback so far, `advisers` propose a group, and `dialogue` asks.
"""

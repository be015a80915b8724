"""Checks that nothing passes from one case to another through the program: neither its `state` nor its `caches`."""

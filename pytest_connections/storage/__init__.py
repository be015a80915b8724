"""Run files, baselines and reviews on disk."""

"""Checks a judge against people's reviews, and corrects its rate."""

"""The tables and sentences that every report shares."""

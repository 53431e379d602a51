"""Work that SQL and schedules ask for, and who runs it."""

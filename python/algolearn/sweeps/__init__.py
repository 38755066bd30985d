"""Studies: many trainings, searched, stored and compared. Each module is imported by its name."""

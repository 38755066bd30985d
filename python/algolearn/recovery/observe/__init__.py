"""What a log shows before any search: its columns' roles, its runs, its frames and its graph."""

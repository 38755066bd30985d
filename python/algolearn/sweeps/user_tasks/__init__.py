"""A user's own task in a study: their network, their domains or table, and their loss."""

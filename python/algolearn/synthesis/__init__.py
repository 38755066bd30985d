"""The search for terms and formulas that explain a table. It serves rules and recovery alike."""

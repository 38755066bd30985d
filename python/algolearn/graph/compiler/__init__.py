"""The compiler from the Python subset to computation graphs."""

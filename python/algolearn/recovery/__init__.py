"""Recovers a program from what it was seen to do. `recover` is the way in, and shows the stages."""

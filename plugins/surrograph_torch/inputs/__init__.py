"""A graph's attributes, and their copies for a stack of changed graphs."""

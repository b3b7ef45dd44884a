"""The user's model: its modules, its state, and what one call of it needs."""

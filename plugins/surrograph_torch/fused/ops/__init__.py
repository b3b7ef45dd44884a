"""Translating each torch call into the intermediate representation."""

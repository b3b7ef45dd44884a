"""Running a recording on many samples at once."""

"""What users call. Each method checks its arguments and hands over to the layers beneath."""

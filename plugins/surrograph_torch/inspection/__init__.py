"""Finding out, by trial calls, how a model must be called and what it depends on."""

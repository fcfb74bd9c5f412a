"""UP-Transformer: rewrite a melody so that it echoes a favorite song."""

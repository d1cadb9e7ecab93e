"""Built-in samples, generators, readers and writers."""

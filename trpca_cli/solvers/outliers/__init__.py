"""Which observations to trust."""

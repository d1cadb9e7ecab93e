"""The Python interface: what the command does, for arrays and tables in memory."""

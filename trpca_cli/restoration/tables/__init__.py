"""Complete tables: series or variables side by side, with or without an order among their rows."""

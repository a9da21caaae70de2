"""From what users pass to one checked form."""

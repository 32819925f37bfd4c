"""For plugin authors: `scaffold` starts a plugin, and `checks` holds it to its contract."""

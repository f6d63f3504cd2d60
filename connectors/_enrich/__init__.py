"""Works out what to add to, update in and retract from a database."""

"""The `kg-lnn` command. Nothing in it is meant to be imported."""

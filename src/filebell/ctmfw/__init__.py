"""Control-M's file watcher utility, as a front end to `waiting`."""

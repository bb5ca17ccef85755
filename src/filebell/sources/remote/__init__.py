"""What all servers share: the pool of sessions, and a source on top of it."""

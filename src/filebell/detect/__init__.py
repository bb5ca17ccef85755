"""Selection and readiness: pure functions, with the time passed in and no I/O."""

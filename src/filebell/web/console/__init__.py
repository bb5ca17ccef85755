"""The console. Pages read through the operations, and their buttons call the API."""

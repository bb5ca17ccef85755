"""What people ask of the history, running or not. Written once, below every front end."""

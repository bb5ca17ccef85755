"""What is done with an event. The engine is handed its actions, and knows only `Action`."""

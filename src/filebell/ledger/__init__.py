"""What was seen and done, in SQL. Each function here takes the transaction to work in."""

"""What each database does in its own way: connecting, transactions, its catalog, and names and types in its SQL."""

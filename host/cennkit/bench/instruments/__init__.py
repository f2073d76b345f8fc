"""What a bench asks of a supply, a meter and a scope, and a driver for one of each."""

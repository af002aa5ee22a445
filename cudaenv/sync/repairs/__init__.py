"""Changes to a request that has failed. Each is a function of values, and prints nothing."""

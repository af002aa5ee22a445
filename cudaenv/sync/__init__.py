"""`sync`: from a project's files to an environment that is bound, tested and locked."""

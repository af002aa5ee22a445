"""A project's cudaenv.lock."""

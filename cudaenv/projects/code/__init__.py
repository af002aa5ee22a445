"""What a project's own code imports. It is parsed, and never run."""

"""conda, uv and pip: each chooses and installs packages, and tells its failures as values."""

"""Whether the project's own imports work in its environment, and what would mend them."""

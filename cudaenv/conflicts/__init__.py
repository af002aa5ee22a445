"""Faults between Python packages: who wanted what from whom, and which release has it."""

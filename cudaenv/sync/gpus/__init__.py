"""Fits a project to the GPUs that it is to run on."""

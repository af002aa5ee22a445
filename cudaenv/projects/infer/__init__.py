"""What a project does not state, and cudaenv works out: its date, Python, CUDA and compiler."""

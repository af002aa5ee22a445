"""What a project's README says to install and to run. Nothing in it is run."""

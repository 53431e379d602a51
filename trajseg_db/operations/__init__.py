"""One module per thing that a user does. The CLI, the Python API and scheduled jobs all call these."""

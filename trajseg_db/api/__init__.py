"""The Python API. Users import its names from trajseg_db."""

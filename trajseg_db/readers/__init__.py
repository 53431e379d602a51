"""Files and data frames to batches of fixes. Nothing here knows of the database."""

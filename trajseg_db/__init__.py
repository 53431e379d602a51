"""Cut GPS tracks into labelled segments and find their places, in PostGIS."""

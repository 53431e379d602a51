"""What leaves the database: exports, QGIS projects and reports."""

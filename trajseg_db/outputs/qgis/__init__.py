"""A QGIS project for a dataset, and default styles for the views. Writing them needs no QGIS."""

from trajseg_db.outputs.qgis.default_styles import store_default_styles
from trajseg_db.outputs.qgis.project import write_project

__all__ = ["store_default_styles", "write_project"]

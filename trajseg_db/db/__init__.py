"""Connections, the schema and bulk transfer."""

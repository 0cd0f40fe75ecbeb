"""The parts of the OpenAPI importer."""

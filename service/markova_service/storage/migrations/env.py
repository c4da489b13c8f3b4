"""Alembic runs this file, with the connection that `schema.upgrade` hands it."""

from alembic import context

from markova_service.storage.schema import version_table

connection = context.config.attributes["connection"]
context.configure(connection=connection, version_table=version_table(connection))
context.run_migrations()

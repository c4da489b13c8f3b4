"""Brings the schema up to date, in a database that other applications may use as well."""

from alembic import command, config, migration, script
from sqlalchemy import Connection, inspect

from markova_service.errors import ServiceError
from markova_service.storage.tables import metadata, policy_names

VERSION_TABLE = "markova_version"


def version_table(connection: Connection) -> str:
    """The table that holds the schema's revision. Alembic's usual one may be another application's.

    A database that the first release made keeps the usual one, where that release looks before it writes.
    """
    names = inspect(connection).get_table_names()
    return "alembic_version" if policy_names.name in names and VERSION_TABLE not in names else VERSION_TABLE


def upgrade(connection: Connection) -> None:
    setup = config.Config(attributes={"connection": connection})
    setup.set_main_option("script_location", "markova_service.storage:migrations")
    known = {step.revision for step in script.ScriptDirectory.from_config(setup).walk_revisions()}
    context = migration.MigrationContext.configure(connection, opts={"version_table": version_table(connection)})
    if not known.issuperset(current := context.get_current_heads()):
        advice = "Run that release, or restore a backup from before the upgrade."
        raise ServiceError(
            "service-unavailable", f"The database has been upgraded by a later release of Markova. {advice}"
        )
    if not current and (taken := metadata.tables.keys() & inspect(connection).get_table_names()):
        detail = (
            f"The database has another application's table {min(taken)!r}, and Markova needs that name. Give Markova "
            "its own database, or its own schema by ending MARKOVA_DATABASE_URL with ?options=-csearch_path=SCHEMA."
        )
        raise ServiceError("service-unavailable", detail)
    command.upgrade(setup, "head")

"""Named bytes of any size, in pieces that every database takes."""

from collections.abc import Mapping

from sqlalchemy import Connection, exists, select

from markova_service.storage.tables import blobs

PIECE_BYTES = 2**22


def write(connection: Connection, owner: str, holder: str, name: str, data: bytes) -> None:
    delete(connection, holder, name)
    add_many(connection, owner, name, {holder: data})


def add_many(connection: Connection, owner: str, name: str, held: Mapping[str, bytes]) -> None:
    """For holders that have nothing of this name yet."""
    pieces = [
        {"holder": holder, "position": position, "data": memoryview(data)[first : first + PIECE_BYTES]}
        for holder, data in held.items()
        for position, first in enumerate(range(0, len(data), PIECE_BYTES))
    ]
    if pieces:
        connection.execute(blobs.insert().values(owner=owner, name=name), pieces)
        connection.info["bytes_written"] = bytes_written(connection) + sum(map(len, held.values()))


def bytes_written(connection: Connection) -> int:
    """In all the connection's life."""
    return int(connection.info.get("bytes_written", 0))


def read(connection: Connection, holder: str, name: str) -> bytes | None:
    pieces = select(blobs.c.data).where(blobs.c.holder == holder, blobs.c.name == name).order_by(blobs.c.position)
    return b"".join(connection.scalars(pieces)) or None


def has(connection: Connection, holder: str, name: str) -> bool:
    return bool(connection.scalar(select(exists().where(blobs.c.holder == holder, blobs.c.name == name))))


def keep_only(connection: Connection, holder: str, *names: str) -> None:
    connection.execute(blobs.delete().where(blobs.c.holder == holder, blobs.c.name.not_in(names)))


def delete(connection: Connection, holder: str, *names: str) -> None:
    """Without names, all of the holder's."""
    held = blobs.delete().where(blobs.c.holder == holder)
    connection.execute(held.where(blobs.c.name.in_(names)) if names else held)

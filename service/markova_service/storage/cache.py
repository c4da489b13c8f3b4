"""Keeps in memory what has been decoded from blobs that never change."""

import threading
from collections.abc import Callable
from operator import itemgetter
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

from markova_service.storage import blobs
from markova_service.storage.database import Database

Item = TypeVar("Item")


class Room:
    """Memory that caches may share. What was used least recently makes way."""

    def __init__(self, most_bytes: int) -> None:
        self.items, self.lock = LRUCache[tuple[str, str], tuple[Any, int]](most_bytes, itemgetter(1)), threading.Lock()


class BlobCache(Generic[Item]):
    def __init__(self, database: Database, name: str, decode: Callable[[bytes], tuple[Item, int]], room: Room) -> None:
        """A cache for the blobs of this `name`. `decode` gives the item, and the bytes that it takes in memory."""
        self._database, self._name, self._decode = database, name, decode
        self._items, self._items_lock, self._load_lock = room.items, room.lock, threading.Lock()

    def load(self, item_id: str) -> Item | None:
        if item := self.cached(item_id):
            return item
        # Many requests for one large item must not each load a copy.
        with self._load_lock, self._database.reading() as connection:
            if item := self.cached(item_id):
                return item
            if (data := blobs.read(connection, item_id, self._name)) is None:
                return None
            item, size = self._decode(data)
            if size <= self._items.maxsize:
                with self._items_lock:
                    self._items[item_id, self._name] = item, size
            return item

    def cached(self, item_id: str) -> Item | None:
        with self._items_lock:
            item: Item | None = self._items.get((item_id, self._name), (None, 0))[0]
            return item

    def forget(self, *item_ids: str) -> None:
        with self._items_lock:
            for item_id in item_ids:
                self._items.pop((item_id, self._name), None)

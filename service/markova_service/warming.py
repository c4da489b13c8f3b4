"""Compiles the kernels before anyone has to wait for them."""

import gc

import markova
from markova import learning
from markova.simulators import allow_environment, simulation
from markova_service.store import Store


def load_kernels(store: Store) -> None:
    """One process at a time, so that on a first start one compiles and the others find its work in the cache."""
    for name in store.settings.environments.replace(",", " ").split():
        allow_environment(name)
    with store.database.lock("kernels"):
        markova.warm_up()
        learning.warm_up()
        simulation.warm_up()
    gc.freeze()  # what is loaded by now stays, so no collection need walk it again

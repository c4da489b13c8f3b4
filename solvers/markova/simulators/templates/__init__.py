"""Built-ins that make a model from business figures. To add one, subclass `Figures` in a module and list it here."""

from markova.simulators.catalogue import Entry
from markova.simulators.templates.inventory import Inventory
from markova.simulators.templates.maintenance import Maintenance
from markova.simulators.templates.pricing import Pricing
from markova.simulators.templates.queue import Queue
from markova.simulators.templates.template import Template

__all__ = ["TEMPLATES", "Template"]

TEMPLATES = [
    Entry(figures.name, figures.__doc__ or "", figures, figures.build)
    for figures in (Inventory, Maintenance, Queue, Pricing)
]

"""Problems that exist only as simulators: their states are continuous, or too many to list."""

from markova.simulators.systems.system import System

__all__ = ["System"]

"""Policies that stand alone: each is plain data, and needs neither its model nor the job that found it."""

from markova_service.policies.function import Function
from markova_service.policies.table import Table

Policy = Table | Function

__all__ = ["Function", "Policy", "Table"]

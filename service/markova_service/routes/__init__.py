"""The endpoints, one module for each resource."""

from markova_service.routes import health, planning

ROUTERS = (planning.router, health.router)

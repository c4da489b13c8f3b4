"""The endpoints, one module for each resource."""

from markova_service.routes import health, jobs, learning, models, planning

ROUTERS = (planning.router, learning.router, jobs.router, models.router, health.router)

"""The endpoints, one module for each resource."""

from markova_service.routes import (
    batches,
    health,
    jobs,
    learning,
    logs,
    models,
    planning,
    policies,
    reports,
    simulation,
)

ROUTERS = (
    planning.router,
    batches.router,
    simulation.router,
    learning.router,
    policies.router,
    jobs.router,
    reports.router,
    models.router,
    logs.router,
    health.router,
)

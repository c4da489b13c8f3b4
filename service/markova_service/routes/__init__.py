"""The endpoints, one module for each resource."""

from markova_service.routes import health, jobs, learning, models, planning, policies, simulation

ROUTERS = (
    planning.router,
    simulation.router,
    learning.router,
    policies.router,
    jobs.router,
    models.router,
    health.router,
)

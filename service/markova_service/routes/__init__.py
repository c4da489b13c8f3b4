"""The endpoints. A route takes in a body, calls the pipeline or the store, and gives a response."""

from markova_service.routes import comparing, health, jobs, learning, page, planning, policies, reports, stored

ROUTERS = [module.router for module in (planning, comparing, learning, policies, jobs, reports, stored, health, page)]

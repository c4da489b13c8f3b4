"""Calls a Markova service. It loads neither the service nor its solvers."""

from markova_client.client import Client
from markova_client.errors import JobFailed, MarkovaError, Problem, Unreachable
from markova_client.jobs import Job
from markova_client.reports import Report
from markova_client.results import Result
from markova_client.webhooks import Webhook

__all__ = ["Client", "Job", "JobFailed", "MarkovaError", "Problem", "Report", "Result", "Unreachable", "Webhook"]

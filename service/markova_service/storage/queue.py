"""The durable queue, and the only module that knows DBOS.

A job is one workflow, whose argument is the job's id, and one more for each further worker that it asks for.
"""

import threading
from collections.abc import Callable

from dbos import DBOS, DBOSClient, DBOSConfig, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus
from sqlalchemy import Connection

from markova_service.storage import ids
from markova_service.storage.database import Database

APPLICATION, QUEUE, WORKFLOW = "markova", "jobs", "job"
# DBOS gives a workflow only to workers of the version that queued it, so this stays the same in every release.
VERSION = "1"
POLL_SECONDS = 0.05
# After a job, a worker looks for the next as soon as DBOS is likely to have freed its place.
SETTLE_SECONDS = 0.01
# The most workflows that one call lists or deletes
BATCH = 1000


class Queue:
    def __init__(self, database: Database) -> None:
        self._engine = engine = database.engine
        with database.changing_schema():
            DBOS.migrate(engine.url.render_as_string(hide_password=False))
            self._client = DBOSClient(
                system_database_engine=engine,
                serializer=DBOSPortableJSONSerializer(),
                application_name=APPLICATION,
                retry_connection_errors=False,
            )
            # Each owner has a partition, and a free worker picks among them at random.
            self._client.register_queue(
                QUEUE, worker_concurrency=1, partition_worker_concurrency=1, polling_interval_sec=POLL_SECONDS
            )

    def put(self, connection: Connection, owner: str, job_id: str, *, again: bool = False) -> None:
        entry = f"{job_id}/{ids.new_id()}" if again else job_id
        options = EnqueueOptions(
            workflow_name=WORKFLOW, queue_name=QUEUE, workflow_id=entry, app_version=VERSION, queue_partition_key=owner
        )
        self._client.enqueue_in_transaction(connection, options, job_id)

    def serve(self, worker_id: str, run: Callable[[str], None]) -> None:
        """From now on, a thread of this process runs one job at a time. Its entry is gone when `run` returns."""
        config = DBOSConfig(
            name=APPLICATION,
            system_database_url=self._engine.url.render_as_string(hide_password=False),
            system_database_engine=self._engine,
            serializer=DBOSPortableJSONSerializer(),
            application_version=VERSION,
            executor_id=worker_id,
            run_migrations=False,
            use_listen_notify=False,  # no workflow waits for a message, and listening takes a connection
            log_level="WARNING",
        )
        DBOS(config=config)

        # DBOS would count every restart. The job's record counts only crashes with no progress between them.
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        def job(job_id: str) -> None:
            DBOS.run_step({"name": "attempt"}, run, job_id)  # only a step may add to the queue
            threading.Timer(SETTLE_SECONDS, DBOS.wake_queue, [QUEUE]).start()

        DBOS.launch()

    def holders(self) -> set[str]:
        """The workers that have taken a job and not finished it."""
        return {workflow.executor_id for workflow in self._workflows("PENDING") if workflow.executor_id}

    def head(self) -> set[str]:
        """The jobs that have waited longest. Further entries are few, and idle workers are about to take them."""
        entries = (workflow.workflow_id for workflow in self._workflows("ENQUEUED", BATCH))
        return {entry for entry in entries if "/" not in entry}

    def take_back(self, worker_ids: set[str]) -> None:
        """Queues these workers' jobs again, in their old places."""
        DBOS.recover_workflows(sorted(worker_ids))

    def forget(self, job_ids: set[str]) -> None:
        if job_ids:
            self._client.delete_workflows(list(job_ids))

    def tidy(self) -> None:
        """Forgets the workflows that are over."""
        self.forget({workflow.workflow_id for workflow in self._workflows("SUCCESS", BATCH)})

    def _workflows(self, status: str, limit: int | None = None) -> list[WorkflowStatus]:
        return self._client.list_workflows(status=status, limit=limit, load_input=False, load_output=False)

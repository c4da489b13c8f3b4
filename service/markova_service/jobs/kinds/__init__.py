"""What jobs can do. To add a kind, write a module with a `JobKind` and list it here."""

from markova_service.jobs.kinds import batches, comparing, learning, planning

KINDS = {
    kind.name: kind for kind in (learning.LEARN, planning.SOLVE, planning.EVALUATE, comparing.COMPARE, batches.BATCH)
}

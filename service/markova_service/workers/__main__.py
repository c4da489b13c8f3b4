"""A worker process, as the supervisor starts it."""

import gc
import json
import os
import signal
import sys
import threading


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the supervisor too, which stops its workers
    if not (settings := sys.stdin.readline()):
        return
    threading.Thread(target=_stop_with_supervisor, daemon=True).start()
    to_supervisor = os.dup(1)
    os.dup2(2, 1)  # whatever a library prints goes to the log
    gc.set_threshold(20_000)  # importing makes many containers, and little garbage

    # Imported late, so that the watch on the supervisor covers the time it takes.
    from markova_service.monitoring import log
    from markova_service.settings import Settings
    from markova_service.workers.worker import Worker

    log.configure()
    Worker(Settings(**json.loads(settings))).work(on_ready=lambda: os.write(to_supervisor, b"\n"))


def _stop_with_supervisor() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    main()

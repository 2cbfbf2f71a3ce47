"""Sends one task that fails four times, and runs a worker until it is killed.

Usage: celery_worker.py AMQP_URL
"""

import sys

from celery import Celery, Task
from celery.exceptions import Reject
from kombu import Exchange, Queue

ATTEMPTS = 4

app = Celery(broker=sys.argv[1])
app.conf.update(
    task_acks_late=True,
    task_default_queue="tasks",
    task_queues=[Queue("tasks", Exchange("tasks"), "tasks", queue_arguments={"x-dead-letter-exchange": "dlq.x"})],
    worker_enable_remote_control=False,
)


@app.task(bind=True, name="charge", max_retries=ATTEMPTS - 1)
def charge(task: Task) -> None:
    if task.request.retries < task.max_retries:
        raise task.retry(countdown=0)
    raise Reject("declined", requeue=False)


charge.delay()
app.worker_main(["worker", "--pool=solo", "--without-gossip", "--without-mingle", "--without-heartbeat"])

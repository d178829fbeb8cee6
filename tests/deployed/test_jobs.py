"""A job's first step is taken by `admin`. The rest come to the retrier through the relay."""

import json

from emulator import Emulator, eventually
from stack import Stack, new_address, new_event


def test_a_replay_of_several_steps_finishes(aws: Emulator, stack: Stack) -> None:
    addresses = [new_address() for _ in range(5)]
    events = [new_event("OrderShipped", {"email": address}) for address in addresses]
    for event in events:
        stack.publish(event | {"time": "2020-01-01T00:00:00Z"})
    eventually("the dead letters", lambda: len(stack.get("/dead-letters?reason=too_old")) == 5)

    # At one a second, a step takes two.
    options = ["--reason", "too_old", "--force", "--rate", "1", "--no-wait", "--json"]
    job = json.loads(stack.tocsin("dlq", "replay", *options))
    assert (job["status"], job["matched"], job["done"]) == ("running", 5, 2)

    # Sooner than two runs of the scheduler, whose sweep would otherwise hide a lost hint.
    path = f"/jobs/{job['id']}"
    eventually("the job to end", lambda: stack.get(path)["status"] != "running", seconds=30)
    assert {"status": "done", "changed": 5}.items() <= stack.get(path).items()
    assert [stack.finished_messages(event)[0]["status"] for event in events] == ["sent"] * 5
    assert [len(aws.emails_to(address)) for address in addresses] == [1] * 5

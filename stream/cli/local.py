"""`local`: a real Kafka and Redis on loopback."""

import signal

from stream.cli.options import AsJson
from stream.cli.terminal import err, print_json
from stream.waiting import wait_for_stop


def local(as_json: AsJson = False) -> None:
    """Prints their addresses as one line of JSON when they are ready. Their data is thrown away."""
    from stream.local.servers import local_servers

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with local_servers() as servers:
            print_json({"kafka": servers.kafka.address, "redis": servers.redis.url})
            if not as_json:
                err.print(
                    "Ready; Ctrl-C stops them. In another shell:\n"
                    f"  export STREAM_KAFKA={servers.kafka.address}"
                    f" STREAM_REDIS={servers.redis.url}"
                )
            wait_for_stop()
    except KeyboardInterrupt:
        return

"""What `/metrics` reports to Prometheus. No label holds anything that a client wrote."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "heedful_request_seconds",
            "Time to the end of the answer. Status 499 is a client that left.",
            ["route", "status"],
            registry=registry,
            buckets=_SECONDS,
        )
        self.in_progress = Gauge("heedful_requests_in_progress", "Queued or running.", ["model"], registry=registry)
        self.tokens = Counter("heedful_generated_tokens", "In finished completions.", ["model"], registry=registry)

"""The files in monitoring/, on a real Prometheus that scrapes a running service."""

import json
import re
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode, urlsplit
from urllib.request import urlopen

import pytest

from stream.local.downloads import Program
from stream.monitoring.metrics import METRICS, PREFIX, REQUESTS, docs_table
from tests.service import eventually
from tests.web.serving import TOKEN, installed

ROOT = Path(__file__).resolve().parents[2]
MONITORING = ROOT / "monitoring"
DECLARED = {PREFIX + metric.name for metric in METRICS}


@pytest.fixture(scope="module")
def prometheus(site, tmp_path_factory):
    """Asks a Prometheus with the shipped config, changed in its target, token file and pace."""
    site.get("/api/trending")
    folder = tmp_path_factory.mktemp("prometheus")
    config = (MONITORING / "prometheus.yml").read_text().replace("15s", "500ms")
    config = config.replace("signal-stream:8080", urlsplit(site.url).netloc)
    (folder / "prometheus.yml").write_text(config.replace("/var/lib/signal-stream/", ""))
    (folder / "token").write_text(TOKEN + "\n")
    shutil.copy(MONITORING / "alerts.yml", folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def ask(path, **parameters):
        with urlopen(f"http://{address}/api/v1/{path}?{urlencode(parameters)}") as reply:
            return json.load(reply)["data"]

    def scraped_twice():
        with suppress(OSError):
            return ask("query", query="rate(signal_stream_records_total[1m])")["result"]

    program = Program("prometheus", 2, "prometheus", "bin/prometheus").locate()
    # Debian's build would otherwise take the system's config and data.
    own = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with subprocess.Popen(
        [program, *own, f"--web.listen-address={address}"], cwd=folder
    ) as process:
        try:
            eventually(scraped_twice)
            yield ask
        finally:
            process.kill()


def test_every_query_of_the_grafana_dashboard_has_data(prometheus, site):
    panels = json.loads((MONITORING / "grafana" / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    assert len(queries) > 15
    for query in queries:
        filled = query.replace("$name", site.service.settings.name).replace(
            "$__rate_interval", "1m"
        )
        assert prometheus("query", query=filled)["result"], query


def test_scrape_gives_the_declared_metrics_with_the_values_of_status(prometheus, site):
    found = prometheus("query", query='{__name__=~"signal_stream_.*"}')["result"]
    # The search is exact here, and so has no recall to report.
    assert {series["metric"]["__name__"] for series in found} == DECLARED - {
        PREFIX + "search_recall"
    } | {f"{REQUESTS}_{part}" for part in ("bucket", "count", "sum")}
    records = {
        s["metric"]["outcome"]: int(s["value"][1]) for s in found if "outcome" in s["metric"]
    }
    assert records == site.service.status().records


def test_rules_load_and_use_only_declared_metrics(prometheus):
    (group,) = prometheus("rules")["groups"]
    assert "err" not in {rule["health"] for rule in group["rules"]}
    used = re.findall(r"(?<!:)signal_stream_\w+", (MONITORING / "alerts.yml").read_text())
    assert set(used) <= DECLARED | {f"{REQUESTS}_bucket", f"{REQUESTS}_count"}


def test_each_alert_fires_when_it_should_and_only_then():
    alerts = re.findall(r"- alert: (\w+)", (MONITORING / "alerts.yml").read_text())
    tested = re.findall(r"alertname: (\w+)", (MONITORING / "alerts_test.yml").read_text())
    assert set(tested) == set(alerts)
    promtool = installed("promtool", "prometheus")
    subprocess.run([promtool, "test", "rules", "alerts_test.yml"], cwd=MONITORING, check=True)


def test_docs_have_the_table_of_the_declared_metrics():
    assert docs_table() in (ROOT / "docs" / "monitoring.md").read_text()

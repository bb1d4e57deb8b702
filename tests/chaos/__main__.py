import argparse
import gzip
import sys
import time
from pathlib import Path

from tests.chaos.expanding import run_expanding
from tests.chaos.harness import run_chaos
from tests.chaos.lost_controls import run_lost_controls
from tests.feeds import encoded, random_feed
from tests.shared import SHARED

REAL_FILE = SHARED / "data/events/stocknet.jsonl.gz"
PARTS = ("controls", "memory", "faults")

parser = argparse.ArgumentParser(prog="python -m tests.chaos")
parser.add_argument("file", nargs="?", type=Path, help="gzipped JSON Lines, in time order")
parser.add_argument("--faults", type=int, default=200, help="at most, in each part")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--cluster", action="store_true", help="on a six-node Redis Cluster")
parser.add_argument("--without-mark-check", action="store_true", help="this run has to fail")
parser.add_argument("--only", choices=PARTS, help="one part of the run")
options = parser.parse_args()
sys.stdout.reconfigure(line_buffering=True)

# These two flags mean nothing to the other parts.
only = options.only or ("faults" if options.cluster or options.without_mark_check else None)
parts = [only] if only else PARTS

if "controls" in parts:
    run_lost_controls(min(options.faults, 6), options.seed)
if "memory" in parts:
    run_expanding(options.faults)
if "faults" not in parts:
    sys.exit()

if options.file or REAL_FILE.exists():
    lines = gzip.decompress((options.file or REAL_FILE).read_bytes()).splitlines()
else:
    print("The public data is absent, so the feed is a generated one.", file=sys.stderr)
    lines = encoded(random_feed(size=90_000, days=600, users=5000, ids=True, links=5000))

began = time.monotonic()
checked = not options.without_mark_check
struck = run_chaos(lines, options.faults, options.seed, cluster=options.cluster, checked=checked)
for name, times in sorted(struck.items()):
    print(f"{times:4} {name.replace('_', ' ')}")
print(f"{struck.total()} faults in {time.monotonic() - began:.0f} s, and every promise held.")

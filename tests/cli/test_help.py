import subprocess
import sys

SCRIPT = """
import sys
from stream.cli import COMMANDS, build_app

for name in (name for panel in COMMANDS.values() for name in panel):
    build_app(name)([name, "--help"], standalone_mode=False)
print("loaded:", sorted({"numpy", "pyarrow", "kafka", "redis", "typer"} & sys.modules.keys()))
"""


def test_no_command_loads_a_heavy_library_for_its_help():
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True)
    assert "--min-active" in printed
    assert printed.endswith("loaded: ['typer']\n")

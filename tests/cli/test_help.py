import subprocess
import sys
from importlib.util import find_spec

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


def test_replay_does_not_load_pandas_although_it_is_installed():
    assert find_spec("pandas")
    script = "import atexit, sys; atexit.register(lambda: print('pandas' in sys.modules))"
    command = [sys.executable, "-c", f"{script}; from stream.cli import main; main()"]
    printed = subprocess.check_output([*command, "replay", "--sample"], text=True)
    assert '"similar":[{' in printed
    assert printed.endswith("\nFalse\n")

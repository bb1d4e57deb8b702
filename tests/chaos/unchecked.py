"""signal-stream with the mark check taken out of count.lua, to show that the harness can fail."""

from stream.cli import main
from stream.store import connection

CHECK = "~= move[1] then return false end"


def without_check(script, source=connection._source):
    assert script != "count" or CHECK in source(script)
    return source(script).replace(CHECK, "~= move[1] then end")


if __name__ == "__main__":
    connection._source = without_check
    main()

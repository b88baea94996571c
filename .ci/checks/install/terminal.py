"""On a terminal, the program colours its help and draws a bar, unless it is told not to."""

import os
import pty
import subprocess
import sys
import termios


def on_terminal(arguments: list[str], **settings: str) -> bytes:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", **settings}
    process = subprocess.Popen([sys.argv[1], *arguments], stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    shown = b""
    try:
        while chunk := os.read(ours, 4096):
            shown += chunk
    except OSError:
        pass  # Linux reports the other end's closing as an error.
    os.close(ours)
    assert process.wait() == 0, shown
    return shown


BOLD, BAR = b"\x1b[1m", b"runs, now"
BATCH = ["run", "builtin:quickstart", "--repeat", "2", "--jobs", "2"]

assert BOLD in on_terminal(["--help"])
assert b"\x1b" not in on_terminal(["--help"], NO_COLOR="1")
assert BAR in on_terminal(BATCH)
assert b"\x1b" not in on_terminal(BATCH, CI="true")
assert on_terminal([*BATCH, "--quiet"]) == b""
print("colour and the progress bar follow NO_COLOR, CI and --quiet")

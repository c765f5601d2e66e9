"""The installed `wirewren` command."""

import subprocess
import sys
from pathlib import Path

WIREWREN = Path(sys.executable).with_name("wirewren")


def wirewren(*arguments, **options):
    """Run it to its end. What it printed comes back as text, without the compiler's notice."""
    done = subprocess.run([WIREWREN, *arguments], capture_output=True, check=False, **options)
    remarks = [line for line in done.stderr.decode().splitlines() if "compiling once" not in line]
    return done.returncode, done.stdout.decode(), remarks

#!/usr/bin/python3
"""A login page for CGI. As is usual, a form answers 303 or 200, and JSON 200 or 401."""

import json
import os
import sys
from pathlib import Path
from urllib.parse import parse_qsl


def main() -> None:
    if os.environ["REQUEST_METHOD"] == "GET":
        print("Content-Type: text/html\n")
        print('<form method="post"><input name="username"><input name="password"></form>')
        return
    body, is_json = sys.stdin.read(), "json" in os.environ["CONTENT_TYPE"]
    fields = json.loads(body) if is_json else dict(parse_qsl(body))
    is_right = "{username}:{password}".format(**fields) in Path("../form.users").read_text().split()
    message = "Welcome" if is_right else "Wrong user or password"
    if is_right:
        print(f"Set-Cookie: session={os.urandom(16).hex()}; HttpOnly")
    if is_json:
        print(f"Status: {200 if is_right else 401}\nContent-Type: application/json\n")
        print(json.dumps({"message": message}))
    else:
        print("Status: 303\nLocation: /home" if is_right else "Status: 200")
        print(f"Content-Type: text/html\n\n<p>{message}</p>")


if __name__ == "__main__":
    main()

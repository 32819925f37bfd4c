"""A run's report: one page that opens offline, and draws itself from the data inside it."""

import json
from pathlib import Path
from typing import Any

from segpipe.contracts.task import Row
from segpipe.files.disk import plain

_HERE = Path(__file__).parent


def page(
    title: str, inputs: list[dict[str, Any]], rows: list[Row], columns: int | None, files: list[str]
) -> bytes:
    """The script puts all the data in as text, and with `<` escaped, none can end a tag."""
    exact = [row | {"psnr": "lossless"} if row.get("psnr") == float("inf") else row for row in rows]
    data = {"title": title, "inputs": inputs, "rows": exact, "columns": columns, "files": files}
    template, script = ((_HERE / name).read_text("utf-8") for name in ("page.html", "page.js"))
    text = json.dumps(plain(data), separators=(",", ":")).replace("<", "\\u003c")
    return template.replace("/*SCRIPT*/", script).replace("/*DATA*/", text).encode()

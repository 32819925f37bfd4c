from typing import NamedTuple

import pytest
from PIL import Image
from scenes import planted

from segpipe.cli import main


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command line in a new folder that holds `scene.png`."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(planted()[0]).save("scene.png")

    def run(*arguments):
        status = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return Finished(
            status, out, "".join(x for x in err.splitlines(True) if "compiling" not in x)
        )

    return run

"""The widget in real napari, on a virtual screen."""

import subprocess
import sys

from scenes import ROOT


def test_the_labels_follow_strokes_a_box_and_the_slider_and_the_settings_run_a_batch(tmp_path):
    command = "xvfb-run", "-a", sys.executable, ROOT / "tests/napari_user.py", tmp_path
    finished = subprocess.run(command, capture_output=True, text=True, timeout=280)
    assert finished.returncode == 0, finished.stderr
    assert (tmp_path / "napari.png").stat().st_size > 50_000

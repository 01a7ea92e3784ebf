"""The docs' Python examples run, and their links lead somewhere."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = {path.relative_to(ROOT).as_posix(): path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def script_of(page):
    """The page with all but its examples blanked, so that a traceback gives the page's own line numbers."""
    pieces = EXAMPLE.split(page.read_text(encoding="utf-8"))
    return "".join("\n" + piece if place % 2 else "\n" * piece.count("\n") for place, piece in enumerate(pieces))


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if script_of(page).strip()])
def test_examples_run(name, tmp_path):
    shutil.copytree(ROOT / "sample_images", tmp_path / "sample_images")
    script = tmp_path / "page.py"
    script.write_text(script_of(PAGES[name]), encoding="utf-8")
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files(name):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", PAGES[name].read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", prose)
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []

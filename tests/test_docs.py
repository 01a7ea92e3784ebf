"""The docs' examples run, and their links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.command_line import ENVIRONMENT

ROOT = Path(__file__).parent.parent
PAGES = {path.relative_to(ROOT).as_posix(): path for path in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def script_of(name):
    """The page with all but its examples blanked, so that a traceback gives the page's own line numbers.

    The commands of a guide or the tutorial run too. Elsewhere they name files that only a reader has.
    """
    text, script = PAGES[name].read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        if language == "sh" and name.startswith(("docs/guides/", "docs/tutorial")):
            code = f"__import__('subprocess').run(['bash', '-eo', 'pipefail', '-c', {code!r}], check=True)\n"
        elif language != "python":
            continue
        script += "\n" * (text.count("\n", 0, block.start(2)) - script.count("\n")) + code
    return script


@pytest.mark.parametrize("name", [name for name in PAGES if script_of(name)])
def test_examples_run(name, tmp_path):
    for folder in ("sample_images", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "page.py").write_text(script_of(name), encoding="utf-8")
    activated = ENVIRONMENT | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=activated, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def prose_of(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files_and_headings(name):
    page = PAGES[name]
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"

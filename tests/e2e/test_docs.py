"""The docs say what the programs do."""

import re
import subprocess

from harness.programs import ROOT, build_dir


def test_config_reference_lists_the_keys_that_the_programs_have():
    current = subprocess.check_output([ROOT / "scripts/config-reference", build_dir()], text=True)
    assert "`sources[].paths`" in current
    assert (ROOT / "docs/config.md").read_text() == current, "run `make docs`"


def test_links_between_pages_lead_somewhere():
    links = [
        (page, target)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
        for target in re.findall(r"\]\(([^):#\s]+)(?:#[^)]*)?\)", page.read_text())
    ]
    assert links
    assert [(page.name, target) for page, target in links if not (page.parent / target).exists()] == []

"""The manual's examples run, in order, in a fresh folder for each page.

A block under the comment `<!-- not run: ... -->` needs a cluster or much time; its spectra commands
are only parsed. The words of a `text` block must all be in the output of the block above it.
"""

import gzip
import re
import shlex
import shutil
import time

import pytest

from spectra.cli.main import execute
from spectra.cli.parsing import parse
from tests.launching import ROOT, launch

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(<!-- not run: [^\n]*-->\n)?```(\w*)\n(.*?)```", re.DOTALL)
SPECTRA = re.compile(r"(?:scripts/run )?(?:mpiexec -n \d+ |srun (?:\S+ )*?)?spectra ([^|<>]*)")
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@pytest.fixture(scope="module")
def usual_files(tmp_path_factory):
    """The samples, and the files that examples take for granted."""
    folder = tmp_path_factory.mktemp("manual")
    shutil.copytree(ROOT / "samples", folder / "samples")
    links, bids = (shutil.copy(ROOT / f"samples/{name}.csv", folder) for name in ("links", "bids"))
    table = (folder / "links.csv").read_text().replace(",", "\t")
    (folder / "links.tsv").write_text(table)
    (folder / "links.tsv.gz").write_bytes(gzip.compress(table.encode()))
    made = ("import", links, "graph"), ("pagerank", links, "scores"), ("cocluster", bids, "tree")
    for command, source, name in made:
        execute([command, source, "-q", "-o", f"{folder / name}.h5"], 0)
    return folder


def run_lines(text, only_parse):
    """spectra's commands run in this process, and all else in a shell."""
    for line in filter(None, text.replace("\\\n", "").splitlines()):
        if command := SPECTRA.fullmatch(line):
            words = shlex.split(command[1], comments=True)
            parse(words) if only_parse else execute(words, time.perf_counter())
        elif not only_parse:
            run = launch("bash", "-e", "-o", "pipefail", "-c", line)
            assert run.returncode == 0, line + "\n" + run.stderr
            print(run.stdout)


@for_each_page
def test_examples_run(page, usual_files, tmp_path, monkeypatch, capfd):
    shutil.copytree(usual_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    names, output = {}, ""
    for is_skipped, language, text in BLOCK.findall(page.read_text()):
        if language == "text" and not is_skipped:
            assert not [word for word in re.findall(r"[^\W\d]{3,}", text) if word not in output]
        elif language == "sh":
            run_lines(text, only_parse=bool(is_skipped))
        elif language == "python" and not is_skipped:
            exec(text, names)
        output = "".join(capfd.readouterr())


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@for_each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert not [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme]

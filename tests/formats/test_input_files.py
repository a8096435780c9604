import bz2
import gzip
import lzma
import sys

import pyarrow as pa
import pytest

from spectra.formats.text import fields, files, sample, scanner
from tests.formats.reading import read, refusal, summary
from tests.launching import ROOT, launch

LINKS = [(str(k % 97), str(k * k % 89)) for k in range(2000)]
TEXT = "".join(f"{a}\t{b}\n" for a, b in LINKS).encode()
PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize("suffix", PACKERS)
def test_archives_are_read_whole_or_refused(comm, write, suffix):
    packed = PACKERS[suffix](TEXT[:999]) + PACKERS[suffix](TEXT[999:])
    assert read(comm, write(f"a.tsv.{suffix}", packed))[1] == LINKS
    for damaged in (packed[:-9], packed[:15]):
        assert "damaged or cut short" in refusal(comm, write(f"a.tsv.{suffix}", damaged))


def test_the_summary_says_when_ranks_cannot_share(comm, write, caplog):
    said = summary(comm, caplog, write("a.tsv.gz", gzip.compress(TEXT)))
    assert ("cannot share a gzip file" in said) == (comm.size > 1)
    assert "cannot share" not in summary(comm, caplog, write("a.tsv", TEXT))


def test_plain_text_is_shared_by_bytes_and_archives_by_file():
    pieces = files.share_out([99], [True], 2)
    assert pieces == [[(0, 0, 50)], [(0, 50, files.TO_THE_END)]]
    shares = files.share_out([10, 11, 9, 10], [False] * 4, 2)
    assert [[piece.file for piece in share] for share in shares] == [[0, 1], [2, 3]]


def test_parts_are_one_table_in_natural_order(comm, write, folder):
    write("parts/part-10.csv.gz", gzip.compress(b"c,a\nb,a"))
    write("parts/part-2.csv", "From,To\na,c\n")
    write("parts/part-1.csv", "from,to\na,b\n")
    for name in ("part-0.csv", "_SUCCESS"):
        write(f"parts/{name}", "")
    write("parts/.part-1.crc", b"\0\1")
    expected = [("a", "b"), ("a", "c"), ("c", "a"), ("b", "a")]
    assert read(comm, folder / "parts")[1] == expected
    assert read(comm, folder / "parts/*")[1] == expected
    write("parts/part-3.csv", "from,to\na,b\n\nb\n")
    assert "part-3.csv, line 4" in refusal(comm, folder / "parts")
    write("parts/part-3.csv", "to,from\na,b\n")
    assert "part-3.csv, line 1: this header differs" in refusal(comm, folder / "parts")


def test_inputs_that_are_not_there_are_refused(comm, write, folder):
    assert "no files in it" in refusal(comm, folder)
    assert "no such file" in refusal(comm, folder / "a.tsv")
    assert "no file matches" in refusal(comm, folder / "*.tsv")
    path = write("a[1].tsv", "1 2\n")
    assert read(comm, path)[1] == [("1", "2")]
    assert "named twice" in refusal(comm, path, folder)
    assert "no such file" in refusal(comm, path, labels=folder / "labels.txt")


def test_limits_end_the_reading(comm, write, monkeypatch):
    monkeypatch.setattr(scanner, "ROW_BYTES", 100)
    monkeypatch.setattr(files, "CHUNK_BYTES", 64)
    path = write("a.tsv", TEXT + b"x" * 50_000 + b"\t1\n")
    assert "line 2001: the row is longer than the limit" in refusal(comm, path)
    monkeypatch.setattr(files, "HEAD_BYTES", 2000)
    assert "next to no rows" in refusal(comm, write("a.tsv", b"\n" * 5000 + TEXT))
    monkeypatch.undo()
    assert "columns, and the limit" in refusal(comm, write("a.csv", "1," * sample.COLUMN_LIMIT))


def test_a_stray_quote_does_not_reach_a_distant_one(comm, write):
    filler = "x" * 1000 + "\ty\n"
    count = fields.QUOTED_BYTES // len(filler) + 2
    _, links = read(comm, write("a.tsv", f'y\t"a\n{filler * count}y\tb"\n'))
    assert (len(links), links[0], links[-1]) == (count + 2, ("y", '"a'), ("y", 'b"'))


def test_rows_joined_by_quotes_are_counted(comm, write, caplog):
    path = write("a.tsv", 'from\tto\na\t"b\nc\td"\n')
    assert "1 row ran over several lines" in summary(comm, caplog, path)


@pytest.mark.parametrize("ranks", [None, 2])
def test_standard_input(ranks):
    script = (
        "from mpi4py import MPI; from tests.formats.reading import read\n"
        "found = read(MPI.COMM_WORLD, '-')\n"
        "if MPI.COMM_WORLD.rank == 0: print(found)"
    )
    run = launch(sys.executable, "-c", script, ranks=ranks, input="from,to\nb,a\n", cwd=ROOT)
    assert run.stdout == "(['b', 'a'], [('b', 'a')])\n", run.stderr


@pytest.mark.parametrize(
    ("name", "options", "nodes", "links"),
    [
        ("web/wiki-Vote.txt.gz", {}, 7115, 103_689),
        ("web/hollins/hollins-urls.tsv.gz", {}, 6012, 23_875),
        ("formats/snap/as20graph.txt", {}, 6474, 26_467),
        ("formats/csv/cugraph-karate.csv", {}, 34, 156),
        ("formats/mtx/lp_afiro.mtx", {"bipartite": True, "unweighted": True}, 78, 102),
        ("formats/mtx/empty.mtx", {"bipartite": True}, 7, 0),
        ("undirected/email-Eu-core/email-Eu-core.txt", {}, 1005, 25_571),
        ("bipartite/yahoo/bids.tsv.gz", {"bipartite": True}, 5000, 92_345),
        ("web/polblogs/polblogs.tsv", {"nodes": "web/polblogs/polblogs.labels.tsv"}, 1490, 19_090),
        (
            "web/wb-cs.stanford/wb-cs.stanford.tsv.gz",
            {"labels": "web/wb-cs.stanford/wb-cs.stanford.urls.txt", "first_id": 0},
            9914,
            36_854,
        ),
    ],
)
def test_published_files_have_their_published_counts(comm, data, name, options, nodes, links):
    options = {
        key: data / value if isinstance(value, str) else value for key, value in options.items()
    }
    assert tuple(map(len, read(comm, data / name, **options))) == (nodes, links)

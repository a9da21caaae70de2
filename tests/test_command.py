import csv
import json
import subprocess
import sys

import pyarrow as pa
import pytest
from pyarrow import parquet

from jaxmle.cli.commands import run

ROWS = [("007", "1.5"), ("007", "2500.25"), ("Öl", "-4"), ("Öl", "6.5"), ("Öl", "")]
MEANS = {"007": 1250.875, "Öl": 1.25}
CLEAN = "part,hours\n" + "".join(f"{part},{hours}\n" for part, hours in ROWS)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FIT = ["--column", "hours", "--family", "normal", "--by", "part"]


@pytest.fixture
def fit(tmp_path, capsys):
    def call(content, *flags, command="fit", arguments=FIT):
        path = tmp_path / "in [1].csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return run([command, str(path), *arguments, *flags]), *capsys.readouterr()

    return call


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (CLEAN, []),
        (CLEAN.replace(",", "\t"), []),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), []),
        ("Lives, in hours\n\n" + EUROPEAN.replace("\nÖl", "\n;\n\nÖl"), []),
        (EUROPEAN.replace("2500", "2.500"), []),
        (CLEAN.replace("2500.25", '"2,500.25"').replace("-", "\u2212"), []),
        (CLEAN.replace("part,hours", " Part , HOURS ").replace("Öl,\n", "Öl,N/A\n"), []),
        (CLEAN + "Source: our own tests\n", []),
        (CLEAN + "Total,2504.25\n", ["--skip-footer", "1"]),
        (CLEAN + "Öl,-999.0\nÖl,lost\n", ["--missing", "-999", "--missing", "lost"]),
        (CLEAN.replace(",", ":"), ["--sep", ":"]),
        (CLEAN.encode("cp1252"), ["--encoding", "cp1252"]),
    ],
)
def test_files_as_people_save_them(fit, content, flags):
    status, out, _ = fit(content, "--output", "-", *flags)
    rows = list(csv.reader(out.splitlines()))[1:]
    assert (status, {row[0]: float(row[1]) for row in rows}) == (0, pytest.approx(MEANS))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('part,hours\na,17\na,"1,234"\n', ["Line 3", "--decimal"]),
        ("part;hours\na;987\na;1.234\n", ["Line 3", "--decimal"]),
        ("part,hours\na,17\n\na,1,234\n", ["Line 4", "a cell more"]),
        (CLEAN + "Total,2504.25\n", ["Line 7", "--skip-footer"]),
        ("part,hours\n" + "a,2\na,3\n" * 4 + ",20\n", ["Line 10", "sum of the rows"]),
        ("Title\n" + CLEAN.replace("6.5", "about 6"), ["Line 6", "'about 6'", "--missing"]),
        (CLEAN.encode("cp1252"), ["Line 4", "--encoding"]),
        (CLEAN.replace("hours", "hour"), ["did you mean 'hour'"]),
        ("part,hours,hours\na,1,2\n", ["2 columns"]),
        ("", ["empty"]),
        (b"PAR1 and no more", ["Cannot read"]),
    ],
)
def test_an_ambiguous_file_gets_one_line(fit, content, words):
    status, out, err = fit(content)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert all(word in err for word in words), err


def test_parquet_in_and_json_out(fit, tmp_path):
    table = pa.table({"part": [part for part, _ in ROWS], "hours": [1.5, 2500.25, -4, 6.5, None]})
    parquet.write_table(table, tmp_path / "in.parquet")
    output, plot = tmp_path / "out.json", tmp_path / "out.png"
    flags = ["--output", str(output), "--quantile", "0.5", "--plot", str(plot)]
    assert fit((tmp_path / "in.parquet").read_bytes(), *flags)[0] == 0
    rows = json.loads(output.read_text("utf-8"))
    assert {row["part"]: row["quantile_0.5"] for row in rows} == pytest.approx(MEANS)
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_labels_do_not_become_formulas(fit):
    content = "part,hours\n" + "".join(f"{label},{x}\n" for label in ("=1+1", "-5") for x in (1, 2))
    assert [row[0] for row in csv.reader(fit(content, "--output", "-")[1].splitlines())] == [
        "part",
        "-5",
        "'=1+1",
    ]


def test_exit_statuses_and_the_input_is_kept(fit, tmp_path):
    assert fit("part,hours\na,1\n")[0] == 1
    assert fit(CLEAN, "--family", "norml")[0] == 2
    status, _, err = fit(CLEAN, "--output", str(tmp_path / "in [1].csv"))
    assert (status, "input file" in err) == (2, True)
    assert (tmp_path / "in [1].csv").read_text("utf-8") == CLEAN


def test_censoring_and_compare(fit):
    content = "t,failed\n1,yes\n2,TRUE\n9,no\n"
    flags = ["--column", "t", "--event", "failed", "--family", "weibull", "--output", "-"]
    out = fit(content, command="compare", arguments=[*flags, "--family", "exponential"])[1]
    rows = {row["model"]: row for row in csv.DictReader(out.splitlines())}
    assert float(rows["exponential"]["loglik"]) == pytest.approx(-2 * (1 + 1.791759469228055))
    assert rows["exponential"]["best"] == "True"


def test_standard_input_and_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    command = [
        sys.executable,
        "-m",
        "jaxmle",
        "fit",
        "-",
        "--column",
        "x",
        "--family",
        "exponential",
    ]
    done = subprocess.run(command, input="x\n0,5\n1,5\n4\n", capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "0.5  0.288675" in done.stdout
    assert sys.platform != "linux" or any((tmp_path / "jaxmle").iterdir())

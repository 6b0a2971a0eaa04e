import shutil
import subprocess
import sys

import pytest

from mvrl.core.output import Output, page_has

RACER = """
import sys
from pathlib import Path
from mvrl.core.output import Output
folder, name, text = Path(sys.argv[1]), *sys.argv[2:]
with Output("fit", folder, [name]).writing() as draft:
    (draft / name).write_text(text)
    print(flush=True)
    input()
"""
OLD_PAGE = "<title>Sweep report: results · mvrl</title>"


def texts(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".mvrl")
    return {file.relative_to(folder).as_posix(): file.read_text(encoding="utf-8") for file in files}


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def write(folder, files, command="report", **options):
    with Output(command, folder, ["index.html"], **options).writing() as draft:
        put(draft, files)


def test_its_own_files_are_refreshed_among_the_users(tmp_path):
    mine = {"main.tex": "mine", "figures/diagram.pdf": "mine"}
    put(tmp_path, mine)
    write(tmp_path, {"index.html": "1", "figures/a.pdf": "1", "figures/gone.pdf": "1", "figures/edited.pdf": "1"})
    put(tmp_path, {"figures/edited.pdf": "edited"})
    write(tmp_path, new := {"index.html": "2", "figures/a.pdf": "2"})
    assert texts(tmp_path) == mine | new | {"figures/edited.pdf": "edited"}


@pytest.mark.parametrize(
    ("name", "message"),
    [("index.html", "your changes in"), ("tables.tex", "your changes in"), ("new.tex", "no record"), ("figures", "no")],
)
def test_a_changed_or_foreign_file_stops_the_whole_write(tmp_path, name, message):
    write(tmp_path, {"index.html": "1", "tables.tex": "1"})
    put(tmp_path, {name: "mine"})
    before = texts(tmp_path)
    with pytest.raises(ValueError, match=f"{message}.*" + ("" if message != "your changes in" else name)):
        write(tmp_path, dict.fromkeys(["index.html", "tables.tex", "new.tex", "figures/a.pdf"], "2"))
    assert texts(tmp_path) == before


def test_it_takes_permission_and_the_same_command_to_replace(tmp_path):
    write(tmp_path, {"index.html": "1"})
    with pytest.raises(ValueError, match="overwrite=true"):
        write(tmp_path, {"index.html": "2"}, overwrite=False)
    with pytest.raises(ValueError, match="mvrl fit has no record"):
        write(tmp_path, {"index.html": "2"}, command="fit")


def test_a_copied_folder_is_still_ours(tmp_path):
    write(tmp_path / "one", {"index.html": "1"})
    write(shutil.copytree(tmp_path / "one", tmp_path / "two"), {"index.html": "2"})
    assert texts(tmp_path) == {"one/index.html": "1", "two/index.html": "2"}


def test_what_version_one_wrote_is_kept_aside_and_a_foreign_page_is_not_taken_for_it(tmp_path, caplog):
    options = {"is_unrecorded": page_has("Sweep report")}
    put(tmp_path, {"index.html": "<title>Sweep report</title>", "tables.tex": "edited", "main.tex": "mine"})
    with pytest.raises(ValueError, match="no record"):
        write(tmp_path, {"index.html": "2"}, **options)
    put(tmp_path, {"index.html": OLD_PAGE})
    write(tmp_path, new := {"index.html": "2", "tables.tex": "2"}, **options)
    [kept] = (folder.name for folder in tmp_path.glob(".mvrl-earlier-*"))
    assert kept in caplog.text
    assert texts(tmp_path) == new | {"main.tex": "mine", f"{kept}/index.html": OLD_PAGE, f"{kept}/tables.tex": "edited"}


@pytest.mark.parametrize(
    ("inside", "names", "codes"), [(".", "aa", [0, 1]), ("new", "aa", [0, 1]), (".", "ab", [0, 0])]
)
def test_of_two_processes_that_write_the_same_file_at_once_one_gets_an_error(tmp_path, inside, names, codes):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    commands = [[sys.executable, "-c", RACER, tmp_path / inside, name, str(i)] for i, name in enumerate(names)]
    racers = [subprocess.Popen(command, text=True, **pipes) for command in commands]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        print(file=racer.stdin, flush=True)
    errors = [racer.communicate()[1] for racer in racers]
    assert sorted(racer.returncode for racer in racers) == codes
    assert all(not error or "at the same time" in error or "overwrite" in error for error in errors)
    assert texts(tmp_path / inside) == {name: str(i) for i, name in enumerate(names) if not errors[i]}

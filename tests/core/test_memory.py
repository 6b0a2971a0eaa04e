import sys

import numpy as np
import psutil
import pytest

from mvrl import CCA, read_data
from mvrl.core import memory
from mvrl.io.formats import binary

UNLIMITED_V1 = "9223372036854771712"
LAYOUTS = {  # the process's cgroups, the mounted part of the tree and its file system, and the limits in it
    "Slurm, version 2": (
        "0::/slurm/job_7/step_0/task_0",
        "/ cgroup2",
        {"slurm/job_7/step_0/task_0/memory.max": "max", "slurm/job_7/memory.max": 5000, "slurm/job_8/memory.max": 10},
    ),
    "Slurm, version 1": (
        "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7/step_0\n0::/",
        "/ cgroup",
        {
            "memory.limit_in_bytes": UNLIMITED_V1,
            "slurm/job_7/memory.limit_in_bytes": 6000,
            "slurm/job_7/step_0/memory.limit_in_bytes": 5000,
            "other/memory.limit_in_bytes": 10,
        },
    ),
    "Docker, version 2": ("0::/", "/ cgroup2", {"memory.max": 5000}),
    "Docker, version 1": ("4:memory:/docker/abc", "/docker/abc cgroup", {"memory.limit_in_bytes": 5000}),
}


@pytest.fixture
def process(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "PROCESS", tmp_path)

    def place(groups, mount, limits):
        root, file_system = mount.split()
        (tmp_path / "cgroup").write_text(groups + "\n")
        (tmp_path / "mountinfo").write_text(
            f"22 1 8:1 / / rw shared:1 - ext4 /dev/sda rw\n40 36 0:36 {root} {tmp_path}/fs rw - {file_system} none rw\n"
        )
        for name, limit in limits.items():
            (tmp_path / "fs" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "fs" / name).write_text(f"{limit}\n")

    return place


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_tightest_limit_above_the_process_counts(process, layout):
    process(*LAYOUTS[layout])
    assert memory.memory_limit() == 5000
    with pytest.raises(ValueError, match=r"This needs about .* Use less"):
        memory.require_memory(5001, "This", "Use less.")


def test_without_a_limit_the_whole_machine_counts(process):
    assert memory.memory_limit() == psutil.virtual_memory().total  # no cgroups, as on macOS and Windows
    process("4:memory:/", "/ cgroup", {"memory.limit_in_bytes": UNLIMITED_V1})
    assert memory.memory_limit() == psutil.virtual_memory().total


@pytest.mark.skipif(sys.platform != "linux", reason="reads the mapping's size in /proc")
@pytest.mark.parametrize("mode", ["r", "c"])
def test_a_fit_lets_go_of_a_mapped_file_unless_it_holds_changes(tmp_path, mode):
    values = np.random.default_rng(0).normal(size=(5000, 8))
    np.save(tmp_path / "view.npy", values)
    mapped = np.load(tmp_path / "view.npy", mmap_mode=mode)
    if mode == "c":
        mapped[0] = values[0] = 3
    CCA().fit([mapped, values[:, ::-1]])
    (held,) = (part.rss for part in psutil.Process().memory_maps() if part.path == str(tmp_path / "view.npy"))
    assert (held == 0) == (mode == "r")
    np.testing.assert_array_equal(mapped, values)


def test_large_npy_files_are_read_without_a_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(binary, "MAPPED_BYTES", 1000)
    rng = np.random.default_rng(0)
    for name, array in [("a", rng.random((300, 4))), ("b", rng.random((300, 5), "f")), ("labels", np.arange(300) % 3)]:
        np.save(tmp_path / name, array)
    data = read_data(tmp_path)
    assert [isinstance(view.values.base, np.memmap) for view in data.raw.values()] == [True, True]
    assert CCA().fit(data.views, data.y).transduction_.shape == (300,)

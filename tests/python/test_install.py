"""Installs the C++ library, and builds against that copy alone."""

import re
import shutil
import subprocess
from pathlib import Path

import h5py
import pytest

from conftest import BUILD, ROOT, code_blocks

# Whatever is installed is promised, so adding a header must be a decision.
HEADERS = {"advice", "control", "density", "errors", "observer", "report", "result", "sgdcast", "sweep"}
HEADERS |= {"chain", "eigen", "equations", "gradients", "hermite", "learning", "ode", "random", "storage", "systems"}


def output(*command):
    return subprocess.check_output(command, text=True)


def build(project, prefix):
    output("cmake", "-S", project, "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    subprocess.run(["cmake", "--build", "build"], check=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved elsewhere")


def test_each_header_stands_alone_and_the_manual_builds(prefix):
    headers = [path for path in (prefix / "include").rglob("*") if path.is_file()]
    assert {header.stem for header in headers} == HEADERS
    for header in headers:
        if header.stem == "eigen":  # The outside project builds it.
            continue
        assert not re.search(r'#include (<.*[./].*>|"(?!sgdcast/))', header.read_text()), header
        Path(f"{header.stem}.cpp").write_text(f"#include <sgdcast/{header.name}>\n")
    manual = dict(code_blocks("cpp.md"))
    Path("main.cpp").write_text(manual["cpp"])
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(mine CXX)\nfile(GLOB sources *.cpp)\n"
        "add_compile_options(-Wall -Wextra -Wpedantic -Werror)\n"
        "set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)\nadd_executable(my_program ${sources})\n" + manual["cmake"]
    )
    build(".", prefix)
    assert float(output("build/my_program")) == pytest.approx(1)


def test_the_outside_project_solves_its_own_model_and_the_diabetes_problem(prefix):
    build(shutil.copytree(ROOT / "examples/outside", "outside"), prefix)
    for program, count, tolerance in [("own_model", 4, 1e-3), ("ode", 6, 1e-5), ("learning", 3, 1e-5)]:
        pairs = re.findall(r": (\S+) \(closed form (\S+)\)", output(f"build/{program}"))
        assert len(pairs) == count
        for found, known in pairs:
            assert float(found) == pytest.approx(float(known), rel=tolerance)
    for program in ["chain", "hermite"]:  # They fail on a miss.
        assert "closed form" in output(f"build/{program}")

    Path("diabetes.toml").write_text(output(prefix / "bin/sgdcast", "examples", "diabetes"))
    assert str(prefix) in Path("diabetes.toml").read_text()
    assert str(prefix) in output("ldd", prefix / "bin/sgdcast")
    answer = output("build/run_problem", "diabetes.toml").splitlines()[0]
    assert "excess loss" in answer
    assert answer == output(prefix / "bin/sgdcast", "run", "diabetes.toml").splitlines()[0]


def test_a_host_that_leaves_its_own_hdf5_file_open_finds_it_whole(prefix):
    Path("main.cpp").write_text("""
#include <hdf5.h>
#include <sgdcast/sgdcast.hpp>
int main() {
  sgdcast::save({}, "ours.h5");
  H5Gcreate2(H5Fcreate("theirs.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT), "kept", 0, 0, 0);
}
""")
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(host C CXX)\nfind_package(sgdcast REQUIRED)\n"
        "find_package(HDF5 REQUIRED COMPONENTS C)\nadd_executable(host main.cpp)\n"
        "target_link_libraries(host PRIVATE sgdcast::sgdcast hdf5::hdf5)\n"
    )
    build(".", prefix)
    output("build/host")
    with h5py.File("theirs.h5") as file:
        assert list(file) == ["kept"]

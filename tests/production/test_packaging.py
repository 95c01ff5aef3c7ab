"""The wheel, and an install from git, used from outside the checkout."""

import os
import shlex
import shutil
import subprocess

import pytest

import tastegraph
from fixtures import tuples
from processes import BIN, ROOT, environment, require, succeed
from tastegraph import demo

pytestmark = pytest.mark.slow


def install(what, target):
    succeed("pip", "install", "--no-deps", "--no-compile", "--target", target, what)
    return {
        path.relative_to(target): path.read_bytes() for path in (target / "tastegraph").rglob("*") if path.is_file()
    }


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the package's files as they are now."""
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "lib/tastegraph", folder / "lib/tastegraph", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = [require(shutil.which("git"), "git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "-m", "all"]):
        succeed(*git, *words, cwd=folder)
    return folder


def test_the_wheel_runs_the_demo_from_a_read_only_install_and_git_installs_the_same(source, tmp_path):
    succeed("pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    site = tmp_path / "site"
    assert install(next(tmp_path.glob("*.whl")), site) == install(f"git+{source.as_uri()}", tmp_path / "from git")
    subprocess.run(["chmod", "-R", "a-w", site], check=True)
    before = sorted(site.rglob("*"))
    # Root may write anywhere, so the test also checks that nothing is added.
    variables = environment(PYTHONPATH=site, **{"PYTHONDONTWRITEBYTECODE": 1} if os.geteuid() == 0 else {})

    def call(*command):
        return subprocess.run(command, capture_output=True, text=True, env=variables, cwd=tmp_path, check=True)

    assert str(site) in call(BIN / "python", "-c", "import tastegraph; print(tastegraph.__file__)").stdout
    result = call(site / "bin/tastegraph", "demo", "a demo")
    assert not any(word in result.stderr for word in ("WARN", "Warning", "skipped"))
    assert sorted(site.rglob("*")) == before
    for line in result.stdout.partition("Try next:\n")[2].splitlines():
        assert "──" in call(*shlex.split(line)).stdout
    taste = {item: tag for item, tag in tuples(demo.inputs()["tags"]) if tag in demo.GENRES}
    best = [row for row in tuples(tastegraph.open(tmp_path / "a demo").table("associations")) if row[2] == 1]
    assert sum(taste[item] == taste[other] for item, other, *_ in best) > 0.9 * len(best)
    subprocess.run(["chmod", "-R", "u+w", site], check=True)

"""`nox` runs the checks and the tests. `nox -s bench` measures fair beside its peers."""

from pathlib import Path

import nox

nox.options.sessions = ["check"]
nox.options.reuse_venv = "yes"
nox.options.default_venv_backend = "venv"

PACKAGES = sorted(str(path) for path in Path("packages").glob("fair-*"))
EDITABLE = [argument for package in PACKAGES for argument in ("-e", package)]
LINTERS = ["ruff", "mypy", "import-linter", "pandas-stubs", "types-PyYAML"]
TESTING = ["pytest", "pytest-xdist", "hypothesis", "fairlearn", "openpyxl", "hatchling", "build"]
# What fairlib imports. Its own list pins releases that no longer install.
FAIRLIB = [
    "torch",
    "transformers",
    "pandas",
    "scikit-learn",
    "matplotlib",
    "seaborn",
    "pyyaml",
    "docopt",
    "tqdm",
]


@nox.session
def check(session: nox.Session) -> None:
    """ruff, mypy, the import rules and the tests, in one environment. Arguments after -- go to pytest."""
    session.install(*EDITABLE, *LINTERS, *TESTING)
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy", *(f"{package}/src" for package in PACKAGES))
    session.run("lint-imports")
    session.run("pytest", "-q", "-n", "auto", "--dist", "worksteal", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Install the peers and print the tables of docs/benchmarks.md. Other benchmarks are named after --."""
    session.install(*EDITABLE, "fairlearn")
    peers = Path(session.create_tmp(), "fairlib").absolute()
    python = str(peers / "bin" / "python")
    session.run("python", "-m", "venv", str(peers))
    session.run(python, "-m", "pip", "install", "-q", *FAIRLIB, external=True)
    session.run(python, "-m", "pip", "install", "-q", "--no-deps", "fairlib==0.1.0", external=True)
    for name in session.posargs or ["epochs", "waits", "sweep"]:
        session.run("python", f"benchmarks/{name}.py", env={"FAIRLIB_PYTHON": python})

"""`nox` runs the checks and the tests. `nox -s bench` measures fair beside its peers."""

import tomllib
from pathlib import Path

import nox

nox.options.sessions = ["check", "installs"]
nox.options.reuse_venv = "yes"
nox.options.default_venv_backend = "venv"

PACKAGES = sorted(str(path) for path in Path("packages").glob("fair-*"))
EDITABLE = [argument for package in PACKAGES for argument in ("-e", package)]
LINTERS = ["ruff", "mypy", "import-linter", "pandas-stubs", "types-PyYAML"]
TESTING = [
    "pytest",
    "pytest-xdist",
    "hypothesis",
    "fairlearn",
    "openpyxl",
    "hatchling",
    "build",
    "playwright",
]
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


@nox.session(reuse_venv=False)
def installs(session: nox.Session) -> None:
    """Use the built packages outside the checkout: each plugin with the core alone, then all from git."""
    session.install("build")
    checkout, work = Path.cwd(), Path(session.create_tmp()).absolute()
    for package in PACKAGES:  # Each wheel is built from its source distribution.
        session.run("python", "-m", "build", "--outdir", str(work / "dist"), package, silent=True)
    session.chdir(work)
    (work / "scored.csv").write_text("y,p,g\n1,1,a\n0,0,a\n1,0,b\n0,0,b\n")
    jobs = {
        "analysis": "audit scored.csv --label y --prediction p --protected g --out audit.html",
        "methods": "run --method bteo --method adv --method inlp --method thresholds",
        "bert": "run --backbone bert --set backbone.model=sentence-transformers/all-MiniLM-L6-v2",
        "vision": "run --backbone audio --set train.epochs=2",
    }
    absent = {"analysis": "torch", "methods": "transformers"}
    for plugin, job in jobs.items():
        session.install(*(str(next(work.glob(f"dist/fair_{name}-*.whl"))) for name in ("core", plugin)))
        if plugin in absent:
            session.run("python", "-m", "pip", "show", absent[plugin], success_codes=[1], silent=True)
        session.run("fair", *job.split())
        session.run("python", "-m", "pip", "uninstall", "-qy", "fair-core", f"fair-{plugin}")
    session.install(f"git+{checkout.as_uri()}")
    session.run("fair", "sweep", "--try", "bteo", "--trials", "1", "--seeds", "1", "--out", "study")


@nox.session
def floors(session: nox.Session) -> None:
    """The tests, on the lowest release of each dependency that the packages allow."""
    projects = [tomllib.loads(Path(package, "pyproject.toml").read_text())["project"] for package in PACKAGES]
    lowest = {line.replace(">=", "==") for p in projects for line in p["dependencies"] if ">=" in line}
    session.install(*EDITABLE, *sorted(lowest), "torch==2.13.0", *TESTING)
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
    for name in session.posargs or ["epochs", "waits", "sweep", "profiles"]:
        session.run("python", f"benchmarks/{name}.py", env={"FAIRLIB_PYTHON": python})

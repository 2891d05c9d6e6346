"""Writes the two directories that SRBench's CONTRIBUTING.md requires of a method."""

import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from deap_kst.atomic import write_atomically

NAME = "deap-kst"
_DESCRIPTION = (
    "Memetic genetic programming over Kolmogorov-superposition trees. Each edge is a parameterised "
    "function of one variable, and Levenberg-Marquardt trains all parameters of every tree."
)


def write_submission(
    clone: Path, *, url: str, revision: str, email: str, authors: Sequence[str]
) -> list[Path]:
    """Add the method to a clone of SRBench, and return the files written.

    SRBench's Docker build passes no variables to install.sh, so the script names the Git
    repository ``url`` and its ``revision``.
    """
    install_directory, method_directory = clone / "algorithms", clone / "experiment" / "methods"
    if not (install_directory.is_dir() and method_directory.is_dir()):
        raise ValueError(f"{clone} lacks algorithms/ or experiment/methods/, so it is not SRBench.")
    if not re.fullmatch(r"https://\S+", url):
        raise ValueError(f"--url must be a Git repository's public https:// address, not {url!r}.")
    if not re.fullmatch(r"\S+@\S+", email):
        raise ValueError(f"--email must be an e-mail address, not {email!r}.")
    metadata = {"name": NAME, "authors": list(authors), "email": email, "url": url}
    metadata["description"] = _DESCRIPTION
    # A JSON value is also a YAML value.
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in metadata.items()]
    requirement = shlex.quote(f"git+{url}@{revision}")
    templates = Path(__file__).parent
    files: dict[Path, str | bytes] = {
        install_directory / NAME / "metadata.yml": "".join(lines),
        install_directory
        / NAME
        / "install.sh": f"#!/bin/bash\nset -e\npip install {requirement}\n",
        install_directory / NAME / "environment.yml": (templates / "environment.yml").read_bytes(),
        method_directory / NAME / "regressor.py": (templates / "regressor.py").read_bytes(),
        method_directory / NAME / "__init__.py": "",
    }
    for path, content in files.items():
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, content)
    return list(files)

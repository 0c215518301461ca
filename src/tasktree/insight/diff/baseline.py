"""The other side of a diff: the site as a git commit has it, or as it lies in another folder."""

from __future__ import annotations

import dataclasses
import os
import subprocess
from pathlib import Path

from tasktree.errors import TasktreeError
from tasktree.settings import Settings, find_config, load_settings

_SUFFIXES = (b".yaml", b".yml", b".item")
_LINK, _SUBMODULE = b"120000", b"160000"
# Git sets these for its hooks. They would point the commands below at the real index, or at another repository.
_OF_THE_CALLER = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
_PLAIN_INDEX = (
    "core.splitIndex",
    "core.sparseCheckout",
    "core.fsmonitor",
    "index.sparse",
    "submodule.recurse",
)


class BaselineError(TasktreeError):
    pass


def settings_of(against: str, current: Settings, scratch: Path) -> Settings | None:
    """The other side's settings, or None if it has no site. A commit's files are copied below `scratch`.

    A name is a folder if a config lies there, else a commit if git knows it, else a folder of content.
    """
    place = Path(os.path.abspath(os.path.expanduser(against))) if against else None
    if place and (config := _config_in(place, current)):
        return load_settings(config)
    try:
        top, commit = _resolve(against, current.folder)
    except BaselineError:
        if place is None or not os.path.isdir(place):
            raise
        return _with_content(place, current)
    return _from_commit(against, top, commit, current, scratch)


def _config_in(place: Path, current: Settings) -> Path | None:
    try:
        return find_config(place / current.file.name if os.path.isfile(place / current.file.name) else place)
    except TasktreeError:
        return None


def _with_content(folder: Path, current: Settings) -> Settings:
    """A folder without a config is read with the present one."""
    databases = {
        name: folder / path.relative_to(current.folder) if path.is_relative_to(current.folder) else path
        for name, path in current.databases.items()
    }
    is_inside = databases[current.default_database].is_relative_to(folder)
    if not (is_inside and any(map(os.path.isdir, databases.values()))):
        # `folder` is no copy of the site, so take it as a copy of the content folder.
        databases = current.databases | {current.default_database: folder}
    return dataclasses.replace(current, databases=databases)


def _resolve(ref: str, folder: Path) -> tuple[Path, str]:
    try:
        top = Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel").removesuffix(b"\n")))
    except BaselineError as error:
        raise BaselineError(f"{ref!r} is no folder, and git cannot look it up. {error}") from None
    try:
        found = _git(top, "rev-parse", "--verify", "--end-of-options", ref).decode().strip()
        if not found.isalnum():
            raise BaselineError("It is one side of a range.")
        return top, _git(top, "rev-parse", "--verify", f"{found}^{{commit}}").decode().strip()
    except BaselineError:
        remedy = (
            "make a first commit" if ref == "HEAD" else "check the name, or fetch it if the clone is shallow"
        )
        raise BaselineError(f"{ref!r} is neither a folder nor a commit in {top}; {remedy}.") from None


def _from_commit(ref: str, top: Path, commit: str, current: Settings, scratch: Path) -> Settings | None:
    """The commit's files are copied under their full real path, so that `../` paths can be mapped back."""
    root = scratch / "files"

    def copy_of(real: Path) -> Path:
        return root / real.relative_to(real.anchor)

    def placed(path: Path) -> Path:
        """Inside the repository, the commit's files; outside it, the real ones."""
        real = Path(top.anchor, path.relative_to(root)) if path.is_relative_to(root) else path
        if real.is_relative_to(top) and copy_of(real).exists():
            return copy_of(real)
        real = Path(os.path.realpath(real))
        return copy_of(real) if real.is_relative_to(top) else real

    _export(top, commit, copy_of(top), scratch / "index")
    config = _config_in(copy_of(current.folder.resolve()), current)
    if config is None:
        return None
    try:
        settings = load_settings(config)
    except TasktreeError as error:
        problems = str(error).replace(f"{copy_of(top)}/", "")
        raise BaselineError(f"The config cannot be read as it is in {ref}:\n{problems}") from None
    databases = {name: placed(folder) for name, folder in settings.databases.items()}
    return dataclasses.replace(settings, databases=databases, features=placed(settings.features))


def _export(top: Path, commit: str, target: Path, index: Path) -> None:
    """Check out the files that may be items, through an index of our own. `git archive` would leave some out."""
    target.mkdir(parents=True, exist_ok=True)
    index.unlink(missing_ok=True)
    _git(top, "read-tree", commit, index=index)
    files, submodules = [], []
    for entry in _git(top, "ls-files", "--stage", "-z", index=index).split(b"\0")[:-1]:
        facts, _, name = entry.partition(b"\t")
        mode, content, _ = facts.split()
        if mode == _SUBMODULE:
            submodules.append((os.fsdecode(name), content.decode()))
        elif mode == _LINK or name.lower().endswith(_SUFFIXES):
            files.append(name + b"\0")
    _git(top, "checkout-index", f"--prefix={target}/", "-z", "--stdin", index=index, given=b"".join(files))
    for path, pinned in submodules:
        if (top / path / ".git").exists():
            _export(top / path, pinned, target / path, index)


def _git(folder: Path, *arguments: str, index: Path | None = None, given: bytes = b"") -> bytes:
    environment = {name: value for name, value in os.environ.items() if name not in _OF_THE_CALLER}
    if index:
        environment["GIT_INDEX_FILE"] = str(index)
    options = [part for name in _PLAIN_INDEX for part in ("-c", f"{name}=false")]
    command = ["git", *options, "-c", f"core.hooksPath={os.devnull}", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, env=environment, input=given, capture_output=True)
    except (OSError, ValueError) as error:
        raise BaselineError(
            f"git cannot be run ({error}); install it, or name a folder to compare with."
        ) from None
    if done.returncode:
        raise BaselineError(f"git says: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout

"""The site's private folder, `.tasktree`, and how one such folder serves every release of a site.

A site that is reached through a link, as `current -> releases/2`, keeps its state beside the link, in
`.tasktree-current`. Each release's `.tasktree` is a link to that, so the release's own path works too.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import re
import shutil
import stat
import time
from collections.abc import Iterator
from pathlib import Path

_SYSTEM_FOLDERS = {"/", "/home", "/Users", "/Volumes"}
_SYSTEM_LINKS = re.compile(r"/(proc|dev(?!/shm/))/.*|/var/(run|lock|tmp)")
_RELEASE_FOLDERS = {"releases", "release", "versions", "revisions", "deploys", "deployments"}
_LOCK_PATIENCE = 10


def deploy_link(site: Path) -> Path | None:
    """The link on the way to the site's folder that a deploy may swap."""
    links = [path for path in (site, *site.parents) if os.path.islink(path) and not _is_system_link(path)]
    likely = [link for link in links if link.name == "current" or _real(link).parent.name in _RELEASE_FOLDERS]
    # Otherwise take the outermost link, since any other may itself be part of a release.
    return likely[0] if likely else links[-1] if links else None


def find_state(own: Path) -> Path:
    """Where the state of the site whose `.tasktree` is `own` is kept now. Changes nothing."""
    own = _through_current(own)
    link = deploy_link(own.parent)
    if link is None:
        return own
    shared = _shared_place(own, link)
    if _holds_store(shared) or os.path.islink(shared):
        return shared
    return _existing_state(own, link) or (shared if shared.is_dir() else own)


def make_state(own: Path, group: str | None = None) -> Path:
    """As `find_state`, but the folder is made or adopted, and this release is linked to it."""
    own = _through_current(own)
    if link := deploy_link(own.parent):
        shared = _shared_place(own, link)
        if not (shared.is_dir() and _real(own) == _real(shared)):
            with contextlib.suppress(OSError), locked(link.parent):  # `deploy_problems` tells of a failure.
                _adopt(own, link, shared, group)
    folder = find_state(own)
    if os.path.islink(folder) and not folder.exists():
        raise OSError(
            f"{folder} is a link to {_real(folder)}, which is missing; restore that, or remove the link"
        )
    make_folder(folder, group)
    if not (ignore := folder / ".gitignore").exists():
        ignore.write_text("*\n")
    if folder != own:
        with contextlib.suppress(OSError):  # A release may be read-only.
            _link_release(own, folder)
    return folder


def deploy_problems(own: Path) -> list[str]:
    """What could split or lose the store at a deploy, as sentences."""
    own = _through_current(own)
    link = deploy_link(own.parent)
    if link is None:
        return []
    shared, used, release = _shared_place(own, link), _real(find_state(own)), _real(link)
    problems = []
    if _holds_store(own) and _real(own) != used:
        problems.append(
            f"There is a second store in {_real(own)}; the site's is in {used}. What was queued in the second "
            f"does not run. Move {_real(own.parent) / own.name} away once nothing in it is needed."
        )
    if not shared.exists() and (_holds_store(used) or own.exists()) and not os.access(link.parent, os.W_OK):
        if not os.path.islink(own) or used.is_relative_to(release.parent):
            problems.append(
                f"The store cannot be kept beside the link {link}, since {link.parent} cannot be written, so it "
                f"goes when its release is deleted. Stop the agent and move {used} to {shared}."
            )
    elif used.name == own.name and any(map(used.is_relative_to, _other_releases(link))):
        problems.append(
            f"The store is in an older release, and goes when that is deleted. Stop the agent and move {used} "
            f"to {shared}, in place of any link there."
        )
    return problems


def make_folder(folder: Path, group: str | None) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    share(folder, group, stat.S_ISGID | 0o770)


def share(path: Path, group: str | None, mode: int) -> None:
    if group and path.exists() and path.stat().st_uid == os.geteuid():
        shutil.chown(path, group=group)
        path.chmod(mode)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes from making or moving a store in the folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # A deploy script may lock the same folder for as long as it runs, so the wait is limited.
        for _ in range(_LOCK_PATIENCE * 100):
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.01)
        yield
    finally:
        # Closing would not release the lock if another thread has forked, since the child has the descriptor too.
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _adopt(own: Path, link: Path, shared: Path, group: str | None) -> None:
    if _holds_store(shared) or os.path.islink(shared):
        return
    existing = _existing_state(own, link)
    if existing is None:
        make_folder(shared, group)
    elif os.path.islink(existing):  # The deploy keeps the state in a place of its own choice.
        if _real(existing) == _real(shared):
            make_folder(shared, group)
        else:
            _link(shared, existing)
    else:
        existing = _real(existing)
        if shared.is_dir():
            _merge(shared, existing)
        # A folder cannot be renamed to another file system. Beside the releases it outlives them too.
        beside_releases = _real(link).with_name(shared.name)
        for place in (
            [shared, beside_releases] if beside_releases.parent.name in _RELEASE_FOLDERS else [shared]
        ):
            if _moved(existing, place):
                _link_release(existing, place)
                break
        if not shared.exists():
            _link(shared, existing)


def _moved(folder: Path, place: Path) -> bool:
    """Rename a folder, which disturbs no open connection. False if it is a mount point or on another file system."""
    try:
        folder.rename(place)
    except OSError as error:
        if error.errno in (errno.EXDEV, errno.EBUSY):
            return False
        raise
    return True


def _existing_state(own: Path, link: Path) -> Path | None:
    """The state folder of this release, or else of the release whose store was written last."""
    if _holds_store(own) or os.path.islink(own):
        return own
    others = [release / own.relative_to(link) for release in _other_releases(link)]
    return max(filter(_holds_store, others), key=_last_written, default=None)


def _other_releases(link: Path) -> list[Path]:
    """The site's other releases. Only clear cases count, since a folder beside a linked site may be another site."""
    release = _real(link)
    numbered = re.compile(rf"{re.escape(link.name)}[-_.]v?\d.*").fullmatch
    try:
        folders = [folder for folder in release.parent.iterdir() if folder != release]
    except OSError:
        return []
    if release.parent.name in _RELEASE_FOLDERS:
        return folders
    return [folder for folder in folders if numbered(folder.name) and numbered(release.name)]


def _link_release(own: Path, state: Path) -> None:
    if _real(own) == _real(state) or _holds_store(own):
        return
    if os.path.islink(own):
        own.unlink()
    elif own.is_dir():
        _merge(own, state)
    _link(own, state)
    _hide_from_git(own)


def _hide_from_git(link: Path) -> None:
    """Have git ignore the link. It would not ignore a link as it does the folder, and committing it breaks clones."""
    import subprocess

    with contextlib.suppress(OSError, subprocess.SubprocessError):
        command = "git", "rev-parse", "--git-path", "info/exclude"
        found = subprocess.run(command, cwd=link.parent, capture_output=True, check=True, timeout=5).stdout
        file = link.parent / os.fsdecode(found.strip())
        file.parent.mkdir(exist_ok=True)
        with file.open("a+", errors="replace") as patterns:
            patterns.seek(0)
            if link.name not in patterns.read().splitlines():
                patterns.write(f"\n{link.name}\n")


def _link(place: Path, target: Path) -> None:
    """Make a relative link, so that a copy of the release on another path does not write to this site's store."""
    place.symlink_to(os.path.relpath(_real(target), _real(place.parent)))


def _merge(source: Path, target: Path) -> None:
    """Move backups and recycled files over. Fails, and leaves `source`, if a name is taken."""
    for entry in source.iterdir():
        if not (target / entry.name).exists():
            shutil.move(entry, target / entry.name)
        elif entry.is_dir():
            _merge(entry, target / entry.name)
        elif entry.name.endswith((".gitignore", ".cache")):  # Release 0.2.0 kept a cache here.
            entry.unlink()
    source.rmdir()


def _through_current(own: Path) -> Path:
    """The same path by way of `current`, if that leads here, or to another release while this has no state.

    A program's working folder has its links resolved, and a deploy may use a new release before the swap.
    """
    for release in own.parents:
        if release.parent.name in _RELEASE_FOLDERS:
            link = release.parent.with_name("current")
            if not os.path.islink(link) or _real(link).parent != _real(release).parent:
                continue
            if _real(link) == _real(release) or not (os.path.islink(own) or _holds_store(own)):
                return link / own.relative_to(release)
    return own


def _shared_place(own: Path, link: Path) -> Path:
    return link.with_name(f"{own.name}-{'+'.join(own.parent.relative_to(link.parent).parts)}")


def _is_system_link(link: Path) -> bool:
    if str(link.parent) in _SYSTEM_FOLDERS or _SYSTEM_LINKS.fullmatch(str(link)):
        return True
    return Path(os.path.expanduser("~")).is_relative_to(link) and link.name != "current"


def _holds_store(state: Path) -> bool:
    """Whether the folder has a store. It looks for the file too, since a copied-in backup has no agents' folder."""
    try:
        return any(name.endswith((".db", "-agents")) and name != "farm-agents" for name in os.listdir(state))
    except PermissionError:  # It is another account's, and must not be passed over as empty.
        return True
    except OSError:
        return False


def _last_written(state: Path) -> float:
    return max((file.stat().st_mtime for file in state.glob("*.db*")), default=0)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))

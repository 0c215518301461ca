"""Disks that fill up and folders that cannot be written: mounts where they are allowed, else stand-ins."""

import contextlib
import os
import resource
import subprocess

_ONE_PAGE = 4096


def mount(stack, folder, *options):
    """Mount on one of our own folders until the stack closes. False if that is not allowed here."""
    if subprocess.run(["mount", *options, folder], capture_output=True).returncode:
        return False
    stack.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
    return True


def mount_small_disk(stack, folder):
    folder.mkdir(exist_ok=True)
    return mount(stack, folder, "-t", "tmpfs", "-o", "size=64m,mode=0700", "tmpfs")


@contextlib.contextmanager
def filled(*folders):
    """Take all room on the small disks there. Yields a call that takes what has been freed since."""

    def fill():
        for folder in folders:
            with (folder / ".ballast").open("ab", buffering=0) as file, contextlib.suppress(OSError):
                while True:
                    file.write(bytes(16 * _ONE_PAGE))

    fill()
    try:
        yield fill
    finally:
        for folder in folders:
            (folder / ".ballast").unlink()


@contextlib.contextmanager
def writes_refused(pid):
    """For want of a small disk: the process can write to no file beyond its first page."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (_ONE_PAGE, usual[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)


def make_read_only(stack, folder):
    """Until the stack closes. Returns what must precede a command for this to bind it."""
    if mount(stack, folder, "-o", "bind,ro", folder):
        return []
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    stack.callback(subprocess.run, ["chmod", "-R", "u+w", folder], check=True)
    return (
        ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    )

"""Copies what the agent wrote in a container's own layer to the container that replaces it.

The files pass from one stopped container to the other as a tar stream, so the host opens none of them.
"""

import json
import subprocess
import tarfile
from collections.abc import Callable, Collection
from pathlib import PurePosixPath

from host_agent.runtimes.base import TEMPORARY_FOLDERS, USER_ID
from host_agent.runtimes.docker_cli import docker
from host_agent.util.errors import HostError

RESCUED = "/var/tmp/previous-container"
"""Where files go that were in no persistent folder, each under its old path."""


def migrate_files(old: str, new: str, persistent: Collection[str]) -> bool:
    """`persistent` names the volumes that both share. Returns whether anything went to RESCUED."""
    mounts = json.loads(docker("inspect", "--format={{json .Mounts}}", old))
    changed = {line[2:] for line in docker("diff", old, timeout=None).split("\n") if line[:1] in ("A", "C")}
    places = [PurePosixPath(mount["Destination"]) for mount in mounts]
    mount_points = {str(path) for place in places for path in (place, *place.parents)}
    moved: list[str] = []
    if changed - mount_points - {"/run/lock"}:
        # `docker diff` prints a name with a line break as two lines.
        moved += _copy(["export", old], "/", new, lambda path: path in changed or "\n" in path)
    for mount in mounts:
        if mount["Type"] == "volume" and mount["Name"] not in persistent:  # one that the image declares
            folder = mount["Destination"]
            parent = str(PurePosixPath(folder).parent)
            moved += _copy(["cp", f"{old}:{folder}", "-"], parent, new, lambda path: True)
    return any(path.startswith(f"{RESCUED}/") for path in moved)


def _temporary_folder(path: str) -> str | None:
    return next((folder for folder in TEMPORARY_FOLDERS if path.startswith(f"{folder}/")), None)


def _copy(command: list[str], parent: str, new: str, is_changed: Callable[[str], bool]) -> list[str]:
    """`command` prints a tar stream of paths under `parent`. Returns where its wanted files went."""
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(["docker", *command], stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as reader,
        subprocess.Popen(["docker", "cp", "-", f"{new}:/"], stdin=pipe, stdout=pipe, stderr=pipe) as writer,
    ):
        failure, moved = "", []
        try:
            with (
                tarfile.open(fileobj=reader.stdout, mode="r|") as source,
                tarfile.open(fileobj=writer.stdin, mode="w|") as target,
            ):
                moved = _filter(source, target, parent, is_changed)
        except (OSError, tarfile.TarError) as error:
            failure = str(error)
            reader.kill()
        errors = b"".join(client.communicate()[1] for client in (writer, reader)).decode(errors="replace")
    if failure or reader.returncode or writer.returncode:
        raise HostError(
            f"The sandbox's files could not be moved to its new container: {errors.strip() or failure}\n"
            "Nothing was lost. Free some space on the host and try again, or save its work with `sc rm`."
        )
    return moved


def _filter(
    source: tarfile.TarFile, target: tarfile.TarFile, parent: str, is_changed: Callable[[str], bool]
) -> list[str]:
    moved: dict[str, str] = {}
    folders: set[PurePosixPath] = set()
    for member in source:
        path = str(PurePosixPath(parent, member.name))
        if member.isdev():
            continue
        if _temporary_folder(path):
            place = path
        elif member.uid == USER_ID and not member.isdir() and is_changed(path):
            place = RESCUED + path
            for folder in reversed(PurePosixPath(place).parents):
                if folder.is_relative_to(RESCUED) and folder not in folders:
                    folders.add(folder)
                    target.addfile(_agents_folder(folder))
        else:
            continue
        content = source.extractfile(member) if member.isfile() else None
        if member.islnk():
            original = str(PurePosixPath(parent, member.linkname))
            member.linkname = moved.get(original, original)
            if _temporary_folder(member.linkname) == _temporary_folder(place):
                member.linkname = member.linkname.lstrip("/")
            else:  # a hard link cannot span two volumes
                member.type = tarfile.SYMTYPE
        moved[path] = place
        member.name, member.pax_headers = place.lstrip("/"), {}
        target.addfile(member, content)
    return list(moved.values())


def _agents_folder(path: PurePosixPath) -> tarfile.TarInfo:
    folder = tarfile.TarInfo(str(path).lstrip("/"))
    folder.type, folder.mode, folder.uid, folder.gid = tarfile.DIRTYPE, 0o755, USER_ID, USER_ID
    return folder

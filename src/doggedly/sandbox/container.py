"""Docker or Podman, for macOS and hosts without user namespaces. The image supplies the toolchain."""

import csv
import io
import os
import subprocess
import uuid
from pathlib import Path

from doggedly.base.host import find_program
from doggedly.sandbox.base import BaseSandbox, Request
from doggedly.sandbox.mounts import Mount, plan_mounts
from doggedly.sandbox.process import Job

MAX_PROCESSES = 8192

# What the client needs to find its daemon or its storage. None of it enters the container.
_CLIENT_VARIABLES = (
    "PATH",
    "HOME",
    "USER",
    "TMPDIR",
    "DBUS_",
    "XDG_",
    "DOCKER_",
    "CONTAINER_",
    "CONTAINERS_",
)


class Container(BaseSandbox):
    name = "container"
    _rootless: bool | None = None

    def _prepare(self, request: Request, job: Job) -> None:
        # Podman first: where both names exist, `docker` is often a wrapper around it.
        program = find_program("podman") or find_program("docker")
        image = self._settings.image
        if not program:
            raise self._broken("neither Podman nor Docker is installed")
        if not image or image.startswith("-"):
            raise self._broken("no image is named")
        name = f"doggedly-{uuid.uuid4().hex}"
        podman = Path(program).name == "podman"
        place = self._place(request)
        client = {key: value for key, value in os.environ.items() if key.startswith(_CLIENT_VARIABLES)}
        argv = [program, "run", "--rm", "--name", name, "--pull=never", "--log-driver=none"]
        argv += [*self._isolation(request.network), *self._user(program, client), "--workdir", str(place)]
        for mount in plan_mounts(request, place, job):
            argv += ["--mount", _mount_option(mount)]
        for variable, value in ({"HOME": "/tmp/home"} | request.variables(place)).items():
            argv += ["--env", f"{variable}={value}"]
        for variable in request.inherited():
            argv += ["--env", variable]  # by name, which keeps the value out of the process list
        shell = self._shell(request, request.environment.get("path", []), setup="mkdir -p /tmp/home")
        job.argv = [*argv, "--entrypoint", "/bin/sh", image, *shell]
        job.stop = [program, "rm", "--force", *(["--time=0"] if podman else []), name]
        job.env = client | request.inherited()

    def _user(self, program: str, client: dict[str, str]) -> list[str]:
        """Return the options that make the files which the command creates belong to the user."""
        user = f"--user={os.getuid()}:{os.getgid()}"
        if Path(program).name == "podman":
            # Podman would pass on the host's proxy variables, which may hold a password.
            return [user, "--http-proxy=false", *(["--userns=keep-id"] if os.getuid() else [])]
        if self._rootless is None:
            question = [program, "info", "--format", "{{.SecurityOptions}}"]
            try:
                answer = subprocess.run(question, capture_output=True, env=client, timeout=60)
            except subprocess.TimeoutExpired:
                raise self._broken("Docker does not answer") from None
            self._rootless = b"name=rootless" in answer.stdout
        # Rootless Docker maps the container's root to the user, and other ids to strangers.
        return ["--user=0:0" if self._rootless else user]

    def _isolation(self, network: bool) -> list[str]:
        memory = f"{self._settings.memory_mb}m"
        return [
            *([] if network else ["--network=none"]),
            *("--read-only", "--tmpfs", f"/tmp:rw,exec,mode=1777,size={memory}"),
            *("--cap-drop=ALL", "--security-opt=no-new-privileges"),
            "--security-opt=label=disable",  # SELinux would need the user's files relabelled
            *(f"--memory={memory}", f"--pids-limit={MAX_PROCESSES}"),
        ]

    def _advice(self, complaint: str, networked: bool) -> str:
        return (
            "It needs a running Podman or Docker, and `--image` naming an image that is already pulled and "
            "has /bin/sh and the project's tools. A virtual machine must share DOGGEDLY_HOME, writable. "
            "`--sandbox none` runs commands with no isolation."
        )


def _mount_option(mount: Mount) -> str:
    """Write a mount as the CSV record that both programs read, so a comma in a path cannot add an option."""
    fields = ["type=bind", f"source={mount.source}", f"target={mount.target}"]
    record = io.StringIO()
    csv.writer(record).writerow(fields if mount.writable else [*fields, "readonly"])
    return record.getvalue().removesuffix("\r\n")

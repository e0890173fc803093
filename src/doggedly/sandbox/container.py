"""Docker or Podman, for macOS and hosts without user namespaces. The image supplies the toolchain."""

import asyncio
import os
import subprocess
import uuid
from pathlib import Path

from doggedly.base.host import find_program
from doggedly.sandbox import container_network
from doggedly.sandbox.base import BaseSandbox, Request
from doggedly.sandbox.mounts import mount_option, plan_mounts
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
        program, image = _engine(), self._settings.image
        if not program:
            raise self._broken("neither Podman nor Docker is installed")
        if not image or image.startswith("-"):
            raise self._broken("no image is named")
        name = f"doggedly-{uuid.uuid4().hex}"
        podman = Path(program).name == "podman"
        place = self._place(request)
        client = _client()
        run = [program, "run", "--rm", "--pull=never", "--log-driver=none", *self._isolation()]
        # Podman would pass on the host's proxy variables, which may hold a password.
        run += ["--http-proxy=false"] if podman else []
        job.stop = [program, "rm", "--force", *(["--time=0", "--depend"] if podman else []), name]
        network, keeps_id = "none", podman and os.getuid() != 0
        users = ["--userns=keep-id"] * keeps_id
        if request.network:
            container_network.hold([*run, *users], holder := f"{name}-network", client, request, job)
            # runc cannot mount /sys for a network that belongs to another user namespace.
            users = [f"--userns=container:{holder}"] * keeps_id
            network = f"container:{holder}"
            # Podman does not remove a container that another depends on, so the holder cannot do it alone.
            job.stop[-1] = holder if podman else name
        argv = [*run, "--name", name, f"--network={network}", *users, self._user(program)]
        argv += ["--workdir", str(place)]
        for mount in plan_mounts(request, place, job):
            argv += ["--mount", mount_option(mount)]
        for variable, value in ({"HOME": "/tmp/home"} | request.variables(place)).items():
            argv += ["--env", f"{variable}={value}"]
        for variable in request.inherited():
            argv += ["--env", variable]  # by name, which keeps the value out of the process list
        shell = self._shell(request, request.environment.get("path", []), setup="mkdir -p /tmp/home")
        job.argv = [*argv, "--entrypoint", "/bin/sh", image, *shell]
        job.env = client | request.inherited()

    async def identity(self) -> str:
        """An image's name may come to stand for another image."""
        question = ("image", "inspect", "--format", "{{.Id}}", "--", self._settings.image or "")
        return f"{self.name} {self._settings.image} {await asyncio.to_thread(self._ask, *question)}"

    def _ask(self, *question: str) -> str:
        if not (program := _engine()):
            return ""
        try:
            answer = subprocess.run([program, *question], capture_output=True, env=_client(), timeout=60)
        except subprocess.TimeoutExpired:
            raise self._broken(f"{Path(program).name} does not answer") from None
        return os.fsdecode(answer.stdout)

    def _user(self, program: str) -> str:
        """Return the option that makes the files which the command creates belong to the user."""
        user = f"--user={os.getuid()}:{os.getgid()}"
        if Path(program).name == "podman":
            return user
        if self._rootless is None:
            self._rootless = "name=rootless" in self._ask("info", "--format", "{{.SecurityOptions}}")
        # Rootless Docker maps the container's root to the user, and other ids to strangers.
        return "--user=0:0" if self._rootless else user

    def _isolation(self) -> list[str]:
        memory = f"{self._settings.memory_mb}m"
        return [
            *("--read-only", "--tmpfs", f"/tmp:rw,exec,mode=1777,size={memory}"),
            *("--cap-drop=ALL", "--security-opt=no-new-privileges"),
            "--security-opt=label=disable",  # SELinux would need the user's files relabelled
            *(f"--memory={memory}", f"--pids-limit={MAX_PROCESSES}"),
        ]

    def _advice(self, complaint: str, networked: bool) -> str:
        if "ip is not installed" in complaint:
            return "Install it: `sudo apt install iproute2` or `sudo dnf install iproute`."
        if container_network.NOT_CLOSED in complaint:
            return container_network.fix(Path(_engine() or "docker").name)
        return (
            "It needs a running Podman or Docker, and `--image` naming an image that is already pulled and "
            "has /bin/sh and the project's tools. A virtual machine must share DOGGEDLY_HOME, writable. "
            "`--sandbox none` runs commands with no isolation."
        )


def _client() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key.startswith(_CLIENT_VARIABLES)}


def _engine() -> str | None:
    # Podman first: where both names exist, `docker` is often a wrapper around it.
    return find_program("podman") or find_program("docker")

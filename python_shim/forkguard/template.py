"""The template's entry point. Run by path: template.py RUN_DIR CONTROLLER_PID."""

import gc
import json
import os
import runpy
import signal
import sys

_SIDECAR_FD = 3


def main() -> None:
    # Importing Ansible makes no garbage, and it is the larger part of a small run's wait.
    gc.disable()
    # Ctrl-C reaches the whole process group; the sidecar says when the template ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    run_dir, controller = sys.argv[1:]
    script, environment, directory = os.path.abspath(__file__), dict(os.environ), os.getcwd()
    interpreter, sys.path[:] = json.loads(environment["FORKGUARD_TEMPLATE"])
    command = [*interpreter, script, run_dir, controller]
    if "FORKGUARD_LOADER" in environment:
        command.insert(0, environment["FORKGUARD_LOADER"])
        with open("/proc/self/comm", "w") as name:  # or `ps` and findings would show the loader's
            name.write(os.path.basename(sys.executable))

    def restart(sidecar_fd: int) -> None:
        """Shed every thread, and keep the pid, the children and the sidecar."""
        os.dup2(sidecar_fd, _SIDECAR_FD)
        os.set_inheritable(_SIDECAR_FD, True)
        null = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(null, stream)
        os.closerange(_SIDECAR_FD + 1, 1024)
        os.chdir(directory)
        os.execve(command[0], command, environment)

    runpy.run_path(os.path.join(os.path.dirname(script), "bootstrap.py"))
    from forkguard.compat import versions

    versions.act_as_controller()
    from forkguard.worker.template import Template

    try:
        Template(run_dir, int(controller), _SIDECAR_FD, restart).serve()
    except ConnectionError:
        pass
    # Ansible's exit handlers would remove the temporary folder, which is the controller's by now.
    os._exit(0)


if __name__ == "__main__":
    main()

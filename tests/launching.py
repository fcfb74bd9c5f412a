"""Running a command as two real CPU processes."""

import socket
import subprocess
import sys


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def accelerate_launch(*arguments):
    """What the command prints. With `--cpu` in place of `--multi_gpu`, accelerate would start one process."""
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2]
    command = [*launcher, "--main_process_ip", "127.0.0.1", "--main_process_port", free_port(), *arguments]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout

"""Airflow's own servers on loopback: the API server, the scheduler, the DAG processor and workers."""

import json
import sys
import time
import urllib.request
from contextlib import ExitStack, suppress

import psutil

from kinscore.demo.private_airflow import free_port, running, server_settings

DEADLINE = 300


def wait_for(condition, explain=str, seconds=DEADLINE, pause=0.2):
    """Return the condition's first true value. ``explain`` gives the message if there is none in time."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(pause)
    return value


class Servers:
    """Starts components in an Airflow's environment, whose database is migrated, and stops them all at the end.

    Each logs to ``<folder>/<component>.log``. The API is at ``url``.
    """

    def __init__(self, env, folder):
        self.folder, self.port = folder, free_port()
        self.env = env | server_settings(self.port)
        self.url = self.env["AIRFLOW__API__BASE_URL"]
        self._processes, self._stack = {}, ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def __contains__(self, name):
        return name in self._processes

    def start(self, component, *arguments, name=None, env=None, cwd=".", preload=()):
        """Start a component without waiting for it. The processes that it forks inherit the modules in ``preload``."""
        code = f"import {', '.join(['airflow.__main__', *preload])}; airflow.__main__.main()"
        command = [sys.executable, "-P", "-c", f"import os; os.chdir({str(cwd)!r}); {code}", component, *arguments]
        name = name or component
        self._processes[name] = self._stack.enter_context(
            running(command, self.env | (env or {}), self._log_file(name), grace=2)
        )

    def kill(self, name):
        """End a component as a power cut would: all its processes at once, so that none reports on another."""
        root = psutil.Process(self._processes.pop(name).pid)
        processes = [root, *root.children(recursive=True)]
        for end in psutil.Process.suspend, psutil.Process.kill:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    end(process)

    def start_api_server(self, **options):
        self.start("api-server", "--host", "127.0.0.1", "--port", str(self.port), "--workers", "1", **options)

    def wait_for_api_server(self):
        self.wait_for(self._answers)

    def wait_for(self, condition, explain=str, **options):
        """Poll for a condition, and give up at once if a component has died."""

        def checked():
            for component, process in self._processes.items():
                assert process.poll() is None, f"{component} has stopped:\n{self.log(component)[-4000:]}"
            return condition()

        return wait_for(checked, explain, **options)

    def call(self, method, path, body=None, token=None):
        """Call the REST API, and return its JSON."""
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=DEADLINE) as response:
            return json.load(response)

    def log(self, component):
        return self._log_file(component).read_text(errors="replace")

    def _log_file(self, component):
        return self.folder / f"{component}.log"

    def _answers(self):
        with suppress(OSError):
            return self.call("GET", "/api/v2/version")

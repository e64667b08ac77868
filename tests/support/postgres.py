"""A throwaway PostgreSQL server on a free loopback port."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support import needs


class Postgres:
    """Use as a context manager."""

    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._programs = (debian[-1] if debian else Path(needs.program("initdb"))).parent
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        self._numbers = itertools.count()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="spillway-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--auth=trust", "--no-sync", "--username=spillway", "-E", "UTF8", "--no-locale")
        self.start()
        return self

    def __exit__(self, *error):
        with suppress(subprocess.CalledProcessError):
            self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -F"
        self._run("pg_ctl", "--wait", "--log=log", "-o", options, "start")

    def stop(self, mode="fast"):
        """The mode `immediate` is a crash."""
        self._run("pg_ctl", "--wait", "--mode", mode, "stop")

    @contextmanager
    def stopped(self, mode="fast"):
        self.stop(mode)
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Connections stay open, and nothing answers."""
        postmaster = int((self._folder / "data/postmaster.pid").read_text().split()[0])
        backends = self._query("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()").split()
        processes = [postmaster, *map(int, backends)]
        _signal(processes, signal.SIGSTOP)
        try:
            yield
        finally:
            _signal(processes, signal.SIGCONT)

    def fresh_database(self):
        """Returns its URL."""
        name = f"test_{next(self._numbers)}"
        self._query(f"CREATE DATABASE {name}")
        return self.url(name)

    def url(self, database):
        return f"postgresql://spillway@127.0.0.1:{self.port}/{database}"

    def _query(self, query):
        return self._run("psql", "-XAt", "-c", query, self.url("postgres"))

    def _run(self, program, *arguments):
        return subprocess.check_output(
            [self._programs / program, *arguments],
            user=self._user,
            cwd=self._folder,
            env={"PGDATA": str(self._folder / "data"), "PATH": os.defpath},
            text=True,
        )


def _signal(processes, number):
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, number)

"""A throwaway PostgreSQL server and pooler on loopback, from the binaries that Debian's packages install."""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.services import free_port, missing


def _binaries():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    if not found[-1]:
        missing("PostgreSQL's server. Run: apt-get install postgresql")
    return Path(found[-1]).resolve().parent


class PostgresServer:
    """Use it in a `with` block. An outage test makes its own, so that no other test sees it stop.

    Commits reach the disk only if `fsync` is set, which a benchmark needs and a test does not.
    """

    PASSWORD = "loopback-only-secret"

    def __init__(self, *, fsync=False):
        self._bin = _binaries()
        self._fsync = "on" if fsync else "off"
        self._numbers = itertools.count(1)
        self._process = None
        self.port = free_port()

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="argi-postgres-"))
        self._run_as = {"cwd": self._folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._run_as |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        (self._folder / "password").write_text(self.PASSWORD)
        (self._folder / "password").chmod(0o644)
        options = "-D data -U argi --pwfile password -A password -E UTF8 --locale C --no-sync".split()  # noqa: SIM905
        try:
            subprocess.run(
                [self._bin / "initdb", *options], check=True, stdout=subprocess.PIPE, **self._run_as
            )
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        """Start the server, on the same port and data as before, and wait until it answers."""
        if self._process:
            return
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "fsync": self._fsync,
        }
        command = [self._bin / "postgres", "-D", "data", *(f"--{k}={v}" for k, v in settings.items())]
        with open(self._folder / "log", "ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._run_as)
        self._wait_for(self._process, self.port)

    def _wait_for(self, process, port):
        probe = [self._bin / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
        deadline = time.monotonic() + 120
        while subprocess.run(probe).returncode:
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{process.args[0]} did not start:\n{(self._folder / 'log').read_text()}")
            time.sleep(0.05)

    def stop(self):
        """Cut every connection and stop."""
        if self._process:
            self._process.send_signal(signal.SIGINT)
            self._process.wait()
            self._process = None

    @contextmanager
    def pooler(self, url):
        """The URL of the same database behind PgBouncer, whose transactions take turns on two sessions."""
        program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
        if not program:
            missing("PgBouncer. Run: apt-get install pgbouncer")
        port = free_port()
        settings = self._folder / f"pgbouncer-{port}.ini"
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=argi password={self.PASSWORD}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        settings.chmod(0o644)
        with open(self._folder / "log", "ab") as log:
            process = subprocess.Popen([program, settings], stdout=log, stderr=log, **self._run_as)
        try:
            self._wait_for(process, port)
            yield url.replace(f":{self.port}/", f":{port}/")
        finally:
            process.kill()
            process.wait()

    def url(self, database="postgres"):
        return f"postgresql://argi:{self.PASSWORD}@127.0.0.1:{self.port}/{database}"

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        self._execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _execute(self, statement):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

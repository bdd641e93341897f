"""Facts in a persistent cache reach the workers, within a run and in the next one."""

import subprocess

import pytest

from harness import collections_package, wait_for
from harness.sshd import free_port


def check_cache(project, mode, plugin, connection):
    project.env.update(ANSIBLE_CACHE_PLUGIN=plugin, ANSIBLE_CACHE_PLUGIN_CONNECTION=str(connection))
    project.tasks("""
    - set_fact: {colour: "{{ inventory_hostname }}-red", cacheable: true}
    - assert: {that: "hostvars.h3.ansible_facts.colour == 'h3-red'"}
    """)
    assert project.run(mode=mode).rc == 0

    # h3 takes no part, so only a worker ever asks the cache for its facts.
    project.tasks("""
    - assert: {that: ["colour == inventory_hostname + '-red'", "hostvars.h3.colour == 'h3-red'"]}
    - set_fact: {colour: blue, cacheable: true}
    - assert: {that: "hostvars.h2.ansible_facts.colour == 'blue'"}
    - meta: clear_facts
    - assert: {that: ["hostvars.h2.ansible_facts.colour is undefined", "hostvars.h3.colour == 'h3-red'"]}
    """)
    assert project.run("--limit", "h1,h2", mode=mode).rc == 0


@pytest.fixture
def redis(tmp_path):
    port, log = free_port(), tmp_path / "log"
    log.touch()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", log]
    with subprocess.Popen(command, cwd=tmp_path) as server:
        try:
            wait_for(lambda: "Ready to accept" in log.read_text(), "redis")
            yield f"127.0.0.1:{port}:0"
        finally:
            server.kill()


def test_jsonfile(project, mode):
    check_cache(project, mode, "jsonfile", project.dir / "facts")


@pytest.mark.slow
@collections_package.beside
def test_redis_of_community_general(project, redis):
    check_cache(project, "auto", "community.general.redis", redis)


@pytest.mark.slow
@pytest.mark.ansible("2.9")
@pytest.mark.beside("redis", "redis")
def test_redis_of_old_ansible(project, redis):
    check_cache(project, "auto", "redis", redis)


def test_a_third_party_cache_is_read_by_a_fork(project):
    project.write(
        "cache_plugins/lite.py",
        """
        DOCUMENTATION = "{name: lite, options: {}}"

        import json, sqlite3
        from ansible.plugins.cache import BaseCacheModule

        class CacheModule(BaseCacheModule):
            def __init__(self, *args, **kwargs):
                self.db = sqlite3.connect("facts.db", isolation_level=None)
                self.db.execute("create table if not exists facts (host primary key, value)")

            def get(self, key):
                for (value,) in self.db.execute("select value from facts where host = ?", (str(key),)).fetchall():
                    return json.loads(value)
                raise KeyError(key)

            def set(self, key, value):
                self.db.execute("replace into facts values (?, ?)", (str(key), json.dumps(value)))

            def delete(self, key):
                self.db.execute("delete from facts where host = ?", (str(key),))

            def keys(self):
                return [host for (host,) in self.db.execute("select host from facts")]

            def contains(self, key):
                return key in self.keys()

            flush = copy = None
        """,
    )
    project.env["ANSIBLE_CACHE_PLUGINS"] = str(project.dir / "cache_plugins")
    check_cache(project, "auto", "lite", "")
    assert set(project.forked_for()) == {"assert"}

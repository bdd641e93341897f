"""A controller's sender and a worker's receiver, joined in one process. It must run on Python 3.6."""

import contextlib
import importlib
import threading
import unittest
from types import SimpleNamespace

with contextlib.suppress(ImportError):
    importlib.import_module("ansible._internal")  # Ansible's own commands import this first

from ansible.errors import AnsibleError
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.vars.manager import VariableManager

from forkguard.state import Unfaithful, receiver, variables
from forkguard.state.history import History
from forkguard.state.receiver import RECEIVER
from forkguard.state.sender import Sender
from forkguard.state.sets import SetWatch

HOSTS = ["h%d" % number for number in range(100)]
HISTORY = History()
HISTORY.follow_changes()
receiver.install_deferred_attributes()


def large(seed="x"):
    return {"lines": ["%s %d" % (seed, number) for number in range(5000)]}


class Transfer(unittest.TestCase):
    def setUp(self):
        self.sender = Sender(HISTORY)
        self.held = set()
        self.sent = 0
        self.pulls = 0
        RECEIVER.tidy()
        RECEIVER.stock(True, (), None)

    def ship(self, pickles):
        """As the controller does: only those that the worker lacks."""
        lacked = [(pickled.key, pickled.blob) for pickled in pickles if pickled.serial not in self.held]
        self.held.update(pickled.serial for pickled in pickles)
        self.sent += sum(len(blob) for _, blob in lacked)
        return lacked


class Variables(Transfer):
    def setUp(self):
        super().setUp()
        self.packer = variables.VariablePacker(self.sender, SetWatch())

    def job(self, task_vars, host="h1"):
        """What the worker sees. `sent` is then the bytes that this took."""
        RECEIVER.tidy()
        pickles = []
        packed = self.packer.pack(host, task_vars, pickles, may_fork=True)
        self.sent = len(self.sender.packer.dumps(packed))
        RECEIVER.stock(False, self.ship(pickles), None)
        seen = variables.unpack(*packed)
        self.assertEqual(list(seen.items()), list(task_vars.items()))
        return seen

    def test_every_job_has_the_same_values_in_the_same_order(self):
        task_vars = {"z": 1, "big": large(), "none": None, "text": "y" * 1000, "a": [1.5, (True, b"\xff")]}
        for _ in range(5):
            self.assertIsNot(self.job(task_vars)["big"], task_vars["big"])

    def test_a_value_that_hosts_share_stops_being_sent(self):
        shared = large()
        for host in HOSTS[:3]:
            self.job({"shared": shared, "name": host}, host)
        self.assertLess(self.sent, 500)

    def test_a_hosts_own_value_stops_being_sent(self):
        own = {host: large(host) for host in HOSTS[:3]}
        for _ in range(4):
            for host, value in own.items():
                self.job({"own": value}, host)
        self.assertLess(self.sent, 500)

    def test_a_list_of_hosts_is_sent_again_only_when_it_differs(self):
        for _ in range(2):
            self.job({"ansible_play_hosts": list(HOSTS)})
        self.assertLess(self.sent, 500)
        self.job({"ansible_play_hosts": HOSTS[1:]})

    def test_a_change_in_place_in_the_controller_is_seen(self):
        shared, own = large(), {host: large(host) for host in HOSTS[:2]}
        for turn in range(12):
            for host, value in own.items():
                if turn % 4 == 3:
                    shared["lines"][turn] = value["lines"][turn] = "changed for " + host
                self.job({"shared": shared, "own": value}, host)

    def test_a_change_in_place_in_the_worker_ends_with_its_job(self):
        shared, own = large(), {host: large(host) for host in HOSTS[:2]}
        for _ in range(5):
            for host, value in own.items():
                for seen in self.job({"shared": shared, "own": value}, host).values():
                    seen["lines"].append("mine")
                    seen["more"] = True

    def test_what_cannot_be_pickled_is_refused_without_its_value(self):
        with self.assertRaisesRegex(Unfaithful, "cannot be pickled") as refusal:
            self.job({"secret": ["hunter2", threading.Lock()]})
        self.assertNotIn("hunter2", str(refusal.exception))

    def test_a_sweep_forgets_only_what_ansible_has_let_go(self):
        kept = large()
        pickled = self.sender.value(kept)
        forgotten = self.sender.value(["x" * (8 << 20)])
        self.sender.sweep()
        self.assertEqual(self.sender.generation, 1)
        self.assertIs(self.sender.known_value(kept), pickled)
        self.assertIsNone(self.sender.known_value(forgotten.value))


class Pulling(Transfer):
    def setUp(self):
        super().setUp()
        loader = DataLoader()
        self.inventory = InventoryManager(loader, sources=",".join(HOSTS))
        self.manager = VariableManager(loader, self.inventory)
        for host in HOSTS:
            self.manager.set_nonpersistent_facts(host, {"name": host})
        HISTORY.new_epoch()
        RECEIVER.pull = self.pull

    @contextlib.contextmanager
    def pull(self, key, neighbours):
        self.pulls += 1
        answers, pickles = self.sender.answer(key, neighbours, self.queued)
        yield answers, self.ship(pickles)

    def job(self):
        """The worker's variable manager, for a job that is queued now."""
        RECEIVER.tidy()
        self.queued = HISTORY.begin(SimpleNamespace(_variable_manager=self.manager, _task_vars={}), 0)
        self.addCleanup(HISTORY.end, self.queued)
        RECEIVER.stock(False, self.ship([self.sender.node(self.manager)]), self.queued.version)
        return RECEIVER.node(self.sender.tokens.of(self.manager))

    def test_nothing_is_pulled_until_it_is_touched(self):
        inventory = self.job()._inventory
        self.assertEqual(self.pulls, 0)
        self.assertEqual(list(inventory.hosts), HOSTS)
        self.assertIsInstance(inventory, InventoryManager)
        self.assertIsNot(inventory, self.inventory)

    def test_an_object_is_one_object_by_every_route(self):
        inventory = self.job()._inventory
        self.assertIs(inventory.groups["ungrouped"].hosts[7], inventory.hosts["h7"])

    def test_a_walk_over_the_hosts_takes_few_pulls(self):
        manager = self.job()
        self.assertEqual([manager._nonpersistent_fact_cache[host]["name"] for host in HOSTS], HOSTS)
        self.assertLess(self.pulls, 10)
        self.assertEqual([host.name for host in manager._inventory.hosts.values()], HOSTS)
        self.assertLess(self.pulls, 20)

    def test_neighbours_with_the_same_or_equal_facts_each_get_their_own(self):
        shared = ["shared"]
        forms = [{"a": 1}, {"a": True}, {"b": True}, {"b": True, "c": shared}, {"c": shared, "b": True}]
        stored = self.manager._vars_cache
        stored.update({host: dict(forms[number // 3 % len(forms)]) for number, host in enumerate(HOSTS)})
        for _ in range(2):
            seen = self.job()._vars_cache
            self.assertEqual([repr(seen[host]) for host in HOSTS], [repr(stored[host]) for host in HOSTS])
            self.assertEqual(len({id(seen[host]) for host in HOSTS}), len(HOSTS))
            shared.append("changed in place")

    def test_the_inventory_is_kept_from_job_to_job_and_facts_are_not(self):
        self.assertEqual(self.job()._inventory.hosts["h1"].name, "h1")
        self.pulls = 0
        self.assertEqual((self.job()._inventory.hosts["h1"].name, self.pulls), ("h1", 0))
        for name in ("first", "second"):
            self.manager.set_nonpersistent_facts("h1", {"name": name})
            self.assertEqual(self.job()._nonpersistent_fact_cache["h1"]["name"], name)

    def test_a_pull_answers_as_of_the_moment_of_queueing(self):
        manager = self.job()
        self.manager.set_nonpersistent_facts("h1", {"name": "later"})
        HISTORY.new_epoch()
        self.inventory.add_host("newcomer", "all")
        self.assertEqual(manager._nonpersistent_fact_cache["h1"]["name"], "h1")
        self.assertNotIn("newcomer", manager._inventory.hosts)
        self.assertIn("newcomer", self.job()._inventory.hosts)

    def test_a_workers_writes_end_with_its_job(self):
        manager = self.job()
        facts = manager._nonpersistent_fact_cache
        facts["h1"] = {"name": "mine"}
        del facts["h2"]
        manager._inventory.hosts["h3"].vars["mine"] = manager.mine = True
        self.assertEqual((facts["h1"]["name"], "h2" in facts, len(facts)), ("mine", False, len(HOSTS) - 1))

        manager = self.job()
        self.assertEqual([manager._nonpersistent_fact_cache[host]["name"] for host in ("h1", "h2")], ["h1", "h2"])
        self.assertNotIn("mine", manager._inventory.hosts["h3"].vars)
        self.assertFalse(hasattr(manager, "mine"))

    def test_a_value_that_cannot_be_sent_troubles_only_the_job_that_reads_it(self):
        self.manager.set_nonpersistent_facts("h2", {"lock": threading.Lock()})
        reasons = []
        RECEIVER.hand_back = reasons.append
        facts = self.job()._nonpersistent_fact_cache
        self.assertEqual([facts[host]["name"] for host in ("h0", "h1", "h3")], ["h0", "h1", "h3"])
        self.assertEqual(reasons, [])
        with self.assertRaises(AnsibleError):
            facts["h2"]
        self.assertRegex(reasons[0], "cannot be pickled")

    def test_extra_variables_come_only_when_they_are_read(self):
        self.manager._extra_vars = large()
        manager = self.job()
        self.assertLess(self.sent, 4000)
        self.assertEqual(manager._extra_vars, large())


if __name__ == "__main__":
    unittest.main()

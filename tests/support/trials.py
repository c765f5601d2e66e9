"""Three sensors, a broker and scorers, with one fault at a seeded moment.

A trial passes if the alerts are those of `detect`, line for line once repeats are set aside, and
the scorers have had every record. The archive that they share must hold each final record once.
"""

import random
import re
import subprocess
import threading
import time
from typing import NamedTuple

import numpy as np

from support.archives import holds
from support.daemons import Deployment, detected, distinct, wait_for
from wirewren.daemon.synthetic.demo import demo_traffic
from wirewren.daemon.synthetic.dice import Dice
from wirewren.daemon.synthetic.floods import Flood, send_syns
from wirewren.daemon.synthetic.scenarios import build
from wirewren.daemon.synthetic.scene import Scene
from wirewren.daemon.synthetic.traffic import EPOCH, overlay
from wirewren.feature_extraction.capture.files import CaptureFile
from wirewren.feature_extraction.extractor import Extractor
from wirewren.feature_extraction.schema import RECORD

# The sensors see the same addresses. One's clock is three days slow.
_CLOCKS = {"north": EPOCH, "south": EPOCH + 40, "west": EPOCH - 3 * 86_400}
_SECONDS, _SLICES = 4.0, 40  # of a replay


class Site(NamedTuple):
    capture: object
    all_records: object
    alerts: list

    @property
    def records(self):
        return len(self.all_records)


def make_sites(folder):
    scene = Scene(Dice("long flood"))
    scene.victim, forged = scene.host("192.168.1.11"), scene.host("192.0.2.7")
    send_syns(
        Flood(scene, scene.dice.arrivals(20_000, 80), lambda: forged), lambda: 80, backlog=128
    )
    demo, flood, sites = demo_traffic(), scene.traffic(), {}
    # Only profiles show these. The beacon's is counted from before any fault until after it.
    covert = [build("dns_tunnel", 1, attacker="192.168.1.201")]
    covert += [build("tcp_beacon", 1, attacker="192.168.1.201")]
    for delay, (name, epoch) in enumerate(_CLOCKS.items()):
        capture = folder / f"{name}.pcap"
        overlay([demo, flood.delayed(10 * delay), *covert]).write_pcap(capture, epoch)
        records = np.concatenate(list(Extractor().run(CaptureFile(capture).blocks())), dtype=RECORD)
        sites[name] = Site(capture, records, detected(capture, name))
        kinds = {alert["alert"]["metadata"]["kind"][0] for alert in sites[name].alerts}
        assert kinds >= {"scan", "flood", "tunnel", "beacon"}
    return sites


class Trial:
    def __init__(self, broker, sites, folder, seed):
        self.broker, self.sites, self.dice = broker, sites, random.Random(seed)
        self.deployment = Deployment(folder, broker.address)
        self.scorers, self.sensors, self.archive = [], [], folder / "archive"

    def run(self, fault):
        """Return how many alert lines were repeated."""
        with self.deployment:
            self.add_scorer()
            fault(self)
            for sensor in self.sensors:
                sensor.finish()
            for name, site in self.sites.items():
                totals = wait_for(lambda name=name: self._totals(name), self._logs)
                assert set(totals) == {(str(site.records), "0")}, self._logs()
            self.scorers[-1].stop()
            wanted = distinct(alert for site in self.sites.values() for alert in site.alerts)
            wait_for(lambda: distinct(self.deployment.events()) >= wanted, self._logs, seconds=10)
            assert distinct(self.deployment.events()) == wanted
            for name, site in self.sites.items():
                assert holds(self.archive, site.all_records, name), self._logs()
            return len(self.deployment.events()) - len(wanted)

    def add_scorer(self):
        """Each has an empty state folder, and rolls its journals often enough to meet the fault."""
        archive = {"WIREWREN_ARCHIVE": str(self.archive), "WIREWREN_ARCHIVE_FILE_MINUTES": "0.02"}
        state = f"scorer-{len(self.scorers)}"
        self.scorers.append(self.deployment.scorer(state=state, environment=archive))
        return self.scorers[-1]

    def replay_until_the_moment(self):
        """Feed the sensors through pipes. Return in mid-stream; calling the result ends it.

        The last tenth is held back until then, so the fault always meets open episodes.
        """
        self.sensors = [self.deployment.sensor(n, "-", stdin=subprocess.PIPE) for n in self.sites]
        for daemon in *self.sensors, *self.scorers:
            daemon.await_ready()
        released = threading.Event()
        for sensor, site in zip(self.sensors, self.sites.values(), strict=True):
            feed = (sensor.process.stdin, site.capture.read_bytes(), released)
            threading.Thread(target=_trickle, args=feed, daemon=True).start()
        time.sleep(self.dice.uniform(0.15, 0.9) * _SECONDS)
        return released.set

    def _totals(self, name):
        return re.findall(rf"{name} ended: (\d+) records, (\d+) missing", self._logs())

    def _logs(self):
        return "\n".join(scorer.log for scorer in self.scorers)


def _trickle(pipe, content, released):
    size = len(content) // _SLICES + 1
    with pipe:
        for number in range(_SLICES):
            if number == _SLICES * 9 // 10:
                released.wait()
            pipe.write(content[number * size : (number + 1) * size])
            pipe.flush()
            time.sleep(_SECONDS / _SLICES)


def scorer_killed(trial):
    release = trial.replay_until_the_moment()
    trial.scorers[0].kill()
    trial.add_scorer()
    release()


def broker_restarted(trial):
    release = trial.replay_until_the_moment()
    with trial.broker.stopped():
        release()


def partition_moved(trial):
    """A second scorer takes some partitions from the first, and then the rest."""
    release = trial.replay_until_the_moment()
    trial.add_scorer().await_log("scoring partitions")
    time.sleep(trial.dice.uniform(0, 1))
    trial.scorers[0].stop()
    release()


def sensor_killed(trial):
    """Once while the broker is away, and once more while it sends what it had spooled."""
    deployment, (name, site), *others = trial.deployment, *trial.sites.items()
    deployment.configure(f"spool_megabytes = {trial.dice.uniform(0.05, 0.6)}")
    trial.scorers[0].await_ready()
    with trial.broker.frozen():
        sensor = deployment.sensor(name, site.capture)
        sensor.until(deployment.spooled)
        time.sleep(trial.dice.uniform(0, 1.5))
        sensor.kill()
    first = deployment.spooled()[0]
    sensor = deployment.sensor(name, site.capture)
    trial.sensors = [deployment.sensor(name, site.capture) for name, site in others]
    sensor.await_log("wait in the spool")
    while first.exists():
        time.sleep(0.001)
    time.sleep(trial.dice.uniform(0, 0.02))
    sensor.kill()
    if (first.parent / "bookmark.json").exists():  # or it had just finished
        trial.sensors.append(deployment.sensor(name, site.capture))


FAULTS = {f.__name__: f for f in (scorer_killed, broker_restarted, partition_moved, sensor_killed)}

"""A small run of everything that calls a kernel.

Numba compiles a kernel for the types that it is called with, so running the callers is the sure
way to get the forms that they need.
"""

from __future__ import annotations

import contextlib
import io
import struct
import tempfile
from pathlib import Path

import numpy as np

from wirewren.daemon.cli.extract_command import extract
from wirewren.daemon.cli.train_command import train
from wirewren.daemon.detection import logins
from wirewren.daemon.kafka.wire import arrow_form
from wirewren.daemon.kafka.wire.batch import Batch, Envelope
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.scorer.partition_state import PartitionState
from wirewren.daemon.scorer.policy import Policy
from wirewren.daemon.settings import ProgramSettings
from wirewren.daemon.synthetic.demo import demo_traffic
from wirewren.feature_extraction import live_sensor
from wirewren.feature_extraction.capture import pcapng
from wirewren.feature_extraction.capture.files import CaptureFile
from wirewren.feature_extraction.extractor import Extractor
from wirewren.feature_extraction.flow_logs.netflow import extractor as netflow
from wirewren.feature_extraction.flow_logs.text import rehearsal as log_rehearsal
from wirewren.models.birch.tree import CFTree

_EMPTY_PCAPNG = pcapng.MAGIC + struct.pack("<IIHHqI", 28, 0x1A2B3C4D, 1, 0, -1, 28)


def rehearse_everything() -> None:
    live_sensor.rehearse()
    log_rehearsal.rehearse()
    with tempfile.TemporaryDirectory() as name, contextlib.redirect_stderr(io.StringIO()):
        folder, traffic = Path(name), demo_traffic()
        traffic.write_pcap(capture := folder / "demo.pcap")
        rows = [f"{each.kdd_class},{each.attacker}" for each in traffic.attacks if each.attacker]
        (labels := folder / "labels.csv").write_text("\n".join(["label,src_ip", *rows]))
        (empty := folder / "empty.pcapng").write_bytes(_EMPTY_PCAPNG)

        list(CaptureFile(empty).blocks())
        extract([capture], folder / "records.csv")
        extract([capture], records := folder / "records.parquet", labels=labels)
        (flows := folder / "flows.netflow").write_bytes(netflow.EXAMPLE_MESSAGE)
        extract([flows], folder / "flows.csv")
        _score_and_restore(capture)
        train([records], folder / "model")
    _merge_clusters()


def _score_and_restore(capture: Path) -> None:
    """Do what a scorer does with a sensor's messages, across a restart."""
    policy = Policy(ProgramSettings.model_validate({}))
    policy.rehearse()
    state = PartitionState(policy)
    for records in Extractor().run(CaptureFile(capture).blocks()):
        message = arrow_form.encode(Batch(Envelope(sensor="rehearsal"), records))
        state.take(arrow_form.decode(message))
    PartitionState(policy, state.snapshot())
    correlator = Scorer(policy.model_of("rehearsal")).correlator  # for a checkpoint of version 1
    logins.add_refusals(correlator.logins, records[:1], True, 1.0)


def _merge_clusters() -> None:
    """Training does this only with more records than one task takes."""
    tree = CFTree(axes=2)
    tree.add(np.eye(2, dtype=np.float32), np.ones(2))
    tree.merge(tree.summary())

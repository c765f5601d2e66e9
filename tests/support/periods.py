"""Traffic to learn from, and `adapt` without the command around it."""

from wirewren.daemon.learning.adaptation import Request, adapt
from wirewren.daemon.learning.period import Period
from wirewren.daemon.settings import load_settings
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.daemon.synthetic import scenarios
from wirewren.daemon.synthetic.conversations import Tcp
from wirewren.daemon.synthetic.dice import Dice
from wirewren.daemon.synthetic.scene import Scene
from wirewren.daemon.synthetic.traffic import overlay
from wirewren.models.model_file import load_model

MONITOR, SCANNER, SERVER = "10.3.0.4", "10.66.0.6", "10.1.0.80"


def probes(source, targets, start=0.0, pause=0.3):
    """Connections that nobody answers, to pairs of an address and a port."""
    scene = Scene(Dice(f"{source} {start}"))
    for number, (host, port) in enumerate(targets):
        Tcp(scene, scene.host(source), scene.host(host), port, start + number * pause).ignored(0)
    return scene.traffic()


def polling(source=MONITOR, start=20.0):
    """A monitor polls a rack of machines that are switched off."""
    return probes(source, [(f"10.1.7.{number}", 445) for number in range(1, 61)] * 2, start)


def port_scan(source=SCANNER, start=40.0, ports=300):
    return probes(source, [(SERVER, 1 + 7 * number) for number in range(ports)], start, 0.02)


def requests(source, path, count=6, start=10.0):
    """A client asks a web server for a path, and is told that there is none."""
    scene = Scene(Dice(f"{source} {path} {start}"))
    for number in range(count):
        tcp = Tcp(scene, scene.host(source), scene.host(SERVER), 80, start + 3 * number).open()
        tcp.client(f"GET {path} HTTP/1.1\r\nHost: intranet\r\n\r\n".encode())
        tcp.server(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n").close()
    return scene.traffic()


def capture(path, *traffic, seed=6000):
    """Write the traffic among that of people who browse."""
    overlay([*traffic, *(scenarios.build("browsing", seed + n) for n in range(3))]).write_pcap(path)
    return path


def adapted(path, model=None, settings=None, alerts_per_day=1e9, **request):
    period = Period([path], load_settings(None, **settings or {}))
    model = model or load_model(SHIPPED_MODEL)
    return adapt(model, period, Request(alerts_per_day, **request), lambda *_: None)

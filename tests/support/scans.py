"""An attack that no model may miss, as frames for the lab's cable."""

from support.traffic import Wire


def port_scan(source):
    wire = Wire()
    for port in range(1, 201):
        scanner, target = wire.ends(port, client=source)
        scanner.syn()
        target.reset()
    return wire.frames

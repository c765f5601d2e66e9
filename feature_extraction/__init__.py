"""Packets in, connection records out.

A *frame* is what a capture holds; a *packet* is a frame decoded down to TCP, UDP or ICMP.
A *connection* is *held* for its first seconds, then fed once to the *windows*, which say what
else was going on. A *record* describes a connection: *interim* while it is open, then one *final*.
"""

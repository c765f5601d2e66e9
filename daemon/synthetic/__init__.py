"""Made-up traffic with known truth, for the demo, for training and for benchmarks.

Packets are built in memory and written to pcap files. Nothing here opens a socket.

A *scenario* is a function that plays out one activity on a `Scene`, which supplies hosts, seeded
chance and a sensor that may miss packets. Hosts talk in *conversations* (TCP, UDP), and *dialogues*
script the applications on top. A `Client` finds a `Destination` by name and talks to it, and a
`Login` tries passwords. The result is `Traffic`: packets, and the attacks among them.
`scenarios.build` is the way in.
"""

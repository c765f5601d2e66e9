"""Frames to packets: link layers, tunnels, IP, fragments and transport headers."""

"""Runs in-order bytes through the automaton."""

from __future__ import annotations

from enum import IntEnum

from wirewren.feature_extraction.content.automaton import PROMPT, Automaton
from wirewren.feature_extraction.content.findings import apply
from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.machine import Bytes, be8, signed
from wirewren.feature_extraction.schema import Row

_IAC, _WILL, _SUBNEGOTIATION, _END_OF_SUBNEGOTIATION = 255, 251, 250, 240


class _Telnet(IntEnum):
    text = 0
    command = 1
    option = 2
    subnegotiation = 3
    subnegotiation_command = 4


@step(forceinline=True)
def _is_telnet_command(stream: Row, byte: int) -> bool:
    """Follow option negotiation (RFC 854), which may fall in the middle of a word."""
    if stream.telnet == _Telnet.text:
        if byte != _IAC:
            return False
        stream.telnet = _Telnet.command
    elif stream.telnet == _Telnet.command and _SUBNEGOTIATION <= byte < _IAC:
        stream.telnet = _Telnet.option if byte >= _WILL else _Telnet.subnegotiation
    elif stream.telnet == _Telnet.subnegotiation:
        if byte == _IAC:
            stream.telnet = _Telnet.subnegotiation_command
    elif stream.telnet == _Telnet.subnegotiation_command and byte != _END_OF_SUBNEGOTIATION:
        stream.telnet = _Telnet.subnegotiation
    else:
        stream.telnet = _Telnet.text
    return True


@step(boundscheck=False)  # `be8` checks the payload; states index tables that were built for them
def scan(automaton: Automaton, findings: Row, direction: int, text: Bytes) -> None:
    """Read as much of `text` as the depths allow."""
    stream = findings.streams[direction]
    size = min(len(text), stream.budget, findings.budget)
    stream.budget -= size
    findings.budget -= size
    protocol: Row = automaton.protocols[findings.protocol]
    has_options = protocol.telnet_options
    state, prompt = stream.state, signed(stream.prompt)
    for at in range(size):
        byte = be8(text, at)
        if has_options and _is_telnet_command(stream, byte):
            continue
        state, prompt = automaton.moves[byte][state], 0
        match = automaton.match_of[state]
        if match:
            effects = signed(automaton.effects[match, findings.protocol, direction, findings.phase])
            if effects & PROMPT:
                prompt = effects
            elif effects:
                apply(findings, effects)
    is_echo = protocol.depth[direction] - stream.budget == 1  # of a keystroke, so no prompt
    stream.state, stream.prompt = state, prompt if size == len(text) and not is_echo else 0


@step(forceinline=True)
def accept_prompt(findings: Row, stream: Row) -> None:
    """The sender has stopped, so what it ended on was a prompt."""
    if stream.prompt:
        apply(findings, signed(stream.prompt))
        stream.prompt = 0

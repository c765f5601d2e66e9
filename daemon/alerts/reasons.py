"""Why an alert was raised: what was counted and why that is unusual, then the shortest rule."""

from __future__ import annotations

import numpy as np

from wirewren.daemon.alerts.alert import Reasons, RuleText, Totals
from wirewren.daemon.alerts.text import mac_text
from wirewren.daemon.detection.episodes.correlator import EpisodeReport
from wirewren.daemon.detection.episodes.digest import ALLOWANCE, DigestKind
from wirewren.daemon.detection.kinds import break_in
from wirewren.daemon.detection.profiles.phrases import AtLeast, lasting, many
from wirewren.daemon.detection.profiles.suspicion import features_of, layout_of
from wirewren.daemon.detection.profiles.view import View
from wirewren.feature_extraction.schema import CONTENT, SECOND, Records, address_text, name_text
from wirewren.models.ensemble.evidence import DETECTORS
from wirewren.models.explain.explanation import Explanation, FiredRule, explain
from wirewren.models.model import Judge, Model

_REMEMBERED = 1000  # explanations, since an update often needs the same one again
_explained: dict[tuple[str, int, bytes], Explanation] = {}


def for_episode(report: EpisodeReport, samples: Records, totals: Totals, model: Model) -> Reasons:
    episode, suspicion = report.episode, report.suspicion
    view = next(
        (each for each in report.kind.views if layout_of(each) == suspicion["layout"]), None
    )
    explanation = None
    if report.signature.fact:
        sentences = [_state_fact(report, totals)]
    elif view:
        sentences = [_describe(view, report, totals)]
        if judge := (model.profiles or {}).get(view.name):
            explanation = _explain_profile(view, report, judge, model.version)
        sentences.append(_grounds(explanation, suspicion["is_extreme"]))
        if episode["is_shared"]:
            sentences.insert(
                1, "Its counts include further peers or ports, which share this alert."
            )
    else:
        explanation = _explain_records(samples, report.kdd_class, model)
        sentences = _describe_records(samples, totals, explanation)
    if episode["is_in_doubt"]:
        sentences.append("Ordinary work can look like this, so the severity is low.")
    if report.related:
        sentences.append(f"The same host has other alerts: {', '.join(report.related)}.")
    verdicts = max(int(episode["verdicts"]), 1)
    shares = (round(int(agreed) / verdicts, 2) for agreed in episode["agreed"])
    fired = explanation.own_rules if explanation else []
    is_judged = not report.signature.fact and (episode["agreed"].any() or episode["only_novel"])
    return Reasons(
        reason=" ".join(filter(None, sentences)),
        rules=[RuleText(each.rule.name, each.rule.detector, _worded(each)) for each in fired],
        unusual=[str(each) for each in explanation.departures] if explanation else [],
        detectors=dict(zip(DETECTORS, shares, strict=True)) if is_judged else None,
    )


def for_digest(kind: DigestKind) -> Reasons:
    reason = (
        f"Over {ALLOWANCE[kind]:,} such episodes began within an hour, so the rest are summed up."
    )
    return Reasons(reason=reason, rules=[], unusual=[])


def _state_fact(report: EpisodeReport, totals: Totals) -> str:
    if report.signature.id != break_in.LOGIN or not totals.refused_logins:
        return report.signature.fact
    seconds = (report.episode["end_time"] - report.episode["start_time"]) / SECOND
    refusals = many(totals.refused_logins, "time")
    return f"The source was refused {refusals} and then let in, all in {lasting(seconds)}."


def _worded(fired: FiredRule) -> str:
    """The conditions that found something come first."""
    return fired.worded_around(())


def _describe(view: View, report: EpisodeReport, totals: Totals) -> str:
    episode, suspicion, first = report.episode, report.suspicion, report.samples[0]
    name = name_text(first["name"])
    counts = {
        "attackers": totals.attacker_count,
        "victims": totals.victim_count,
        "ports": totals.port_count,
    }
    return view.describe(
        {
            **{feature: float(value) for feature, value in features_of(view, suspicion).items()},
            **{
                total: getattr(totals, total)
                for total in ("connections", "packets", "refused_logins")
            },
            **counts,
            **{name: AtLeast(counts[name] or 0) for name in totals.undercounted or ()},
            "seconds": (suspicion["end_time"] - suspicion["start_time"]) / SECOND,
            "duration": (episode["end_time"] - episode["start_time"]) / SECOND,
            "does_harm": episode["does_harm"],
            "name": name if first["domain_length"] else "",
            "domain": name[-int(first["domain_length"]) :],
            "source": address_text(first["src_ip"]),
            "mac": mac_text(first["src_mac"]),
        }
    )


def _grounds(explanation: Explanation | None, is_extreme: bool) -> str:
    if explanation and (fired := explanation.shortest_rule):
        return f"Rule {fired.rule.name}: {_worded(fired)}."
    if is_extreme:
        return "So large a count needs no model."
    if explanation and explanation.departures:
        return f"No rule fired, but it is far from normal in {explanation.departures[0]}."
    return ""


def _explain_profile(view: View, report: EpisodeReport, judge: Judge, version: str) -> Explanation:
    key = version, report.kind.number, report.suspicion["features"].tobytes()
    if key not in _explained:
        values = features_of(view, report.suspicion)
        rows = judge.features.rows_of({name: [value] for name, value in values.items()})
        verdict = judge.ensemble.score(rows, every_detector=True)[0]
        verdict["class"] = 1  # a reloaded model may think otherwise by now
        observed = dict(zip(judge.features.names, rows[0], strict=True))
        _remember(
            key, explain(judge.features, judge.ensemble, judge.rules, observed, rows[0], verdict)
        )
    return _explained[key]


def _explain_records(samples: Records, kdd_class: int, model: Model) -> Explanation:
    """Explain the sample that speaks most clearly for the class."""
    key = model.version, kdd_class, samples.tobytes()
    if key not in _explained:
        verdicts = model.score(samples, every_detector=True)
        by_rules = (verdicts["apriori"] == kdd_class) + 0.9 * (verdicts["fuzzy"] == kdd_class)
        clarity = 4 * (verdicts["class"] == kdd_class) + by_rules + verdicts["confidence"] / 2
        best = int(clarity.argmax())
        verdicts["class"] = kdd_class
        _remember(key, model.explain(samples[best], verdicts[best]))
    return _explained[key]


def _describe_records(samples: Records, totals: Totals, explanation: Explanation) -> list[str]:
    """A rule about single connections is quoted only if it is about what was seen in them."""
    connections = many(totals.connections, "connection")
    if not samples["hot"].any():
        return [f"The detectors flagged {connections}.", _grounds(explanation, False)]
    seen = [field for field in CONTENT if np.any(samples[field.name])]
    rules = [
        f"Rule {each.rule.name}: {each.worded_around(seen)}."
        for each in explanation.own_rules
        if each.mentions(seen)
    ]
    return [
        f"In {connections}, requests matched patterns of known attacks, such as reaching for "
        "system files or injecting commands.",
        min(rules, key=len, default=""),
    ]


def _remember(key: tuple[str, int, bytes], explanation: Explanation) -> None:
    if len(_explained) >= _REMEMBERED:
        _explained.clear()
    _explained[key] = explanation

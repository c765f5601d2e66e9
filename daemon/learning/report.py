"""What `learn` prints."""

from __future__ import annotations

from collections.abc import Sequence

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.alerts.display import period, print_table
from wirewren.daemon.learning.adaptation import Adaptation, judges_of
from wirewren.daemon.service.formatting import counted, printable
from wirewren.models.recall import attack_recall


def print_report(result: Adaptation, connections: int) -> None:
    if result.suspects:
        print("These look like attacks, and were left out. If one is normal, run")
        print("`wirewren mark ID false` and learn again.")
        print_table(result.suspects)
    print(
        f"Learned from {counted(connections, 'connection')} in {24 * result.days:.1f} hours;"
        f" {counted(len(result.confirmed), 'episode')} confirmed as normal."
    )
    _print_judges(result)
    print(f"\n{'':8}{'alerts':>8}{'a day':>10}")
    for name, trial in ("before", result.before), ("after", result.after):
        print(f"{name:8}{trial.count:8,}{trial.count / result.days:10,.1f}")
    _print_changes("gains", result.gained)
    confirmed = set(result.confirmed)
    _print_changes("loses", [each for each in result.lost if each in confirmed], "confirmed ")
    if unconfirmed := [each for each in result.lost if each not in confirmed]:
        _print_changes("loses", unconfirmed, "unconfirmed ")
        print("If one is an attack, run `wirewren mark ID true` and learn again.")
    for key, subject in sorted(
        {("victim" if a.is_about_victim else "network", a.subject) for a in result.still_raised}
    ):
        print(f'Still too like an attack; it needs an [[allow]] entry: {key} = "{subject}"')


def _print_judges(result: Adaptation) -> None:
    old, new = judges_of(result.before.model), judges_of(result.model)
    changed = [name for name in new if new[name] is not old[name]]
    if changed:
        headings = f"{'ordinary':>9}{'confirmed':>11}{'attacks':>9}{'threshold':>11}"
        print(f"\n{'judge':14}{headings}  known attacks found")
    for name in changed:
        ordinary = confirmed = attacks = 0
        if name not in result.refused and (lesson := result.lessons.get(name)):
            ordinary, confirmed = len(lesson.ordinary.rows), len(lesson.confirmed.rows)
            attacks = sum(len(each.rows) for each in lesson.attacks.values())
        print(
            f"{name:14}{ordinary:9,}{confirmed:11,}{attacks:9,}{new[name].ensemble.threshold:11.2f}"
            f"  {attack_recall(new[name]):.1%}, from {attack_recall(old[name]):.1%}"
        )
    for name in result.refused:
        harm = "lost known attacks" if result.lessons[name].has_marks else "changed unmarked alerts"
        print(f"The {name} judge was taught nothing, since it would have {harm}.")


def _print_changes(verb: str, alerts: Sequence[Alert], sort: str = "") -> None:
    print(f"The new model {verb} {counted(len(alerts), f'{sort}alert')}{':' if alerts else '.'}")
    for alert in sorted(alerts, key=lambda each: each.start):
        print(f"  {alert.id}  {period(alert)}  {alert.kind}: {printable(alert.totals.summary)}")

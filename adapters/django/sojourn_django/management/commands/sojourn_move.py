from collections import Counter
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ...client.api import SojournError
from ...config import get_config
from ...moving import tracking
from ...moving.browser import MovingBrowser
from ...moving.stores import Stores

CANNOT_LIST = (
    "This cache cannot list its keys. Keep MOVE_FROM for the longest lifetime of a session, counted from the stop of "
    "the last stock instance, and then remove it."
)
MEANINGS = {
    "imported": "imported",
    "present": "already in Sojourn",
    "refused": "not imported: ended, or refused by Django or by the policy",
    "ended": "ended in Sojourn, because a stock instance had ended them",
    "incomplete": "with values that Sojourn cannot hold; the log names them",
}


class Command(BaseCommand):
    help = (
        'Imports the sessions that are left in the store of SOJOURN["MOVE_FROM"], and ends those that stock instances '
        "have logged out. Run it when no stock instance is left. It may be repeated."
    )

    def handle(self, *args: Any, **options: Any) -> None:
        if not get_config().move_from:
            raise CommandError('Set SOJOURN["MOVE_FROM"] to the previous SESSION_ENGINE.')
        stores, counts = Stores(get_config()), Counter[str]()
        try:
            for key in stores.old.keys():  # noqa: SIM118
                counts.update(_sweep(stores, key) if key.startswith(tracking.PREFIX) else _import(stores, key))
        except NotImplementedError:
            raise CommandError(CANNOT_LIST) from None
        except SojournError as error:
            raise CommandError(f"{error} Keep MOVE_FROM, and run this command again.") from None
        for outcome, meaning in MEANINGS.items():
            self.stdout.write(f"{counts[outcome]} {meaning}")
        advice = ' Keep "PICKLE": True in its place.' if get_config().pickle else ""
        self.stdout.write(f"If no stock instance was running, you can remove MOVE_FROM.{advice}")


def _import(stores: Stores, key: str) -> list[str]:
    """Read the session as a request would, which also takes over what stock instances have changed."""
    was_present = stores.state_of(key) != "none"
    browser = MovingBrowser(stores.config, [key])
    browser.read(touch=False)
    outcome = "present" if was_present else "imported" if browser.session else "refused"
    return [outcome, "incomplete"] if browser.stores.left_behind else [outcome]


def _sweep(stores: Stores, name: str) -> list[str]:
    tracked = tracking.load(stores.old, name)
    if not tracked or stores.old.load(tracked.key) or stores.state_of(tracked.key) == "none":
        return []
    browser = MovingBrowser(stores.config, [tracked.key])
    browser.read(touch=False)
    return ["ended"] if browser.state == "none" else []

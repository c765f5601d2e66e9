"""Settings. Flags override `WIREWREN_*` variables, which override the TOML file."""

from wirewren.daemon.settings.keys import Settings
from wirewren.daemon.settings.loading import load_settings

__all__ = ["Settings", "load_settings"]

"""Where the model that comes with wirewren lies."""

from pathlib import Path

SHIPPED_MODEL = Path(__file__).with_name("shipped.model")

"""What a user may ask of training."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field


@dataclass(frozen=True)
class Options:
    """They are stored, and a refresh trains the same way."""

    features: Sequence[str] = ()  # use these and no others
    ignore: Sequence[str] = ()
    settings: Mapping[str, object] = field(default_factory=dict)

    def to_data(self) -> dict[str, object]:
        data: dict[str, object] = json.loads(json.dumps(asdict(self), default=_spell_out))
        return data


def feature_list(names: Sequence[str] | None) -> tuple[str, ...]:
    """From a list, or from one text with commas."""
    listed = names.split(",") if isinstance(names, str) else names or ()
    return tuple(name.strip() for name in listed if name.strip())


def _spell_out(value: object) -> str:
    seconds = getattr(value, "total_seconds", None)
    return f"{seconds():f}s" if seconds else str(value)


DEFAULTS = Options()

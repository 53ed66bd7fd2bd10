"""What a person has said about a run: scores for its leaves, and stars for its discoveries."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from jaxplore.core.settings import JaxploreError, Json, Setting
from jaxplore.runs.storage import files
from jaxplore.runs.storage.folder import STEERING

LONGEST_NOTE = 500


@dataclasses.dataclass(frozen=True)
class Steering:
    """The contents of `steering.json`."""

    scores: tuple[tuple[int, Json], ...] = ()
    """Pairs of a step and the scores by leaf that were set before it, in order."""
    stars: dict[int, str] = dataclasses.field(default_factory=dict)
    """The note of each starred discovery, by id. A note may be empty."""
    lost_stars: tuple[tuple[int, str], ...] = ()
    """The stars whose discoveries were lost with a save. Their ids now mean nothing."""

    @staticmethod
    def read(folder: Path) -> "Steering":
        path = folder / STEERING
        if not path.exists():
            return Steering()
        try:
            values, steering = json.loads(path.read_bytes()), Steering()
            for entry in values["scores"]:
                steering = steering.scored(entry["step"], entry["leaves"])
            stars = dict(_star(**star) for star in values["stars"])
            lost = tuple(_star(**star) for star in values.get("lost_stars", ()))
            return Steering(steering.scores, stars, lost)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise JaxploreError(f"{path} is damaged: mend it, or move it away") from error

    def write(self, folder: Path) -> None:
        values = {
            "scores": [{"step": step, "leaves": leaves} for step, leaves in self.scores],
            "stars": [{"id": row, "note": note} for row, note in sorted(self.stars.items())],
        }
        if self.lost_stars:
            values["lost_stars"] = [{"id": row, "note": note} for row, note in self.lost_stars]
        with files.whole(folder / STEERING) as partial:
            files.write_json(partial, values)

    def scored(self, step: Any, leaves: Any) -> "Steering":
        """A copy with new scores at this step.

        Scores that were logged for later steps are dropped.
        """
        Setting(0, "").check("step", step)
        for name, score in leaves.items():
            Setting(0.0, "", high=1).check(f"the score of {name}", score)
        earlier = [entry for entry in self.scores if entry[0] <= step]
        return dataclasses.replace(self, scores=(*earlier, (step, dict(leaves))))

    def starred(self, row: Any, note: Any) -> "Steering":
        """A copy with a star and this note on a discovery; or no star, if `note` is `None`."""
        others = {other: text for other, text in self.stars.items() if other != row}
        new = dict([] if note is None else [_star(row, note)])
        return dataclasses.replace(self, stars=others | new)

    def without_stars_from(self, count: int) -> "Steering":
        """A copy in which the stars of the ids from `count` on are moved to `lost_stars`."""
        lost = tuple(star for star in self.stars.items() if star[0] >= count)
        kept = {row: note for row, note in self.stars.items() if row < count}
        return Steering(self.scores, kept, self.lost_stars + lost)

    def scores_at(self, step: int, leaves: list[str]) -> Json:
        """The latest score up to a step, its own or an ancestor's, of each leaf that has one."""
        given = [pair for when, scores in self.scores if when <= step for pair in scores.items()]
        return {leaf: score for name, score in given for leaf in leaves if leaf.startswith(name)}


def _star(id: Any, note: Any) -> tuple[int, str]:
    Setting(0, "").check("id", id)
    is_text = isinstance(note, str) and not any("\ud800" <= mark <= "\udfff" for mark in note)
    if not is_text or len(note) > LONGEST_NOTE:
        raise JaxploreError(f"a note must be text of at most {LONGEST_NOTE} characters")
    return id, note

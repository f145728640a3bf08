"""Checks that depth, calibration, poses, clocks and the floor map describe one world.

Twice a second, a keyframe gives the four measures of `misfits`. Each measure keeps a running sum,
in seconds, that grows while it misfits and shrinks while it fits. A moment's misfit, as from a
passer-by, thus does nothing, and frames wait while it lasts. When a sum reaches its limit, `causes`
looks for the mistake. From then on no frame is counted until the inputs fit together again.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from mesa_vision.camera.poses import Pose
from mesa_vision.mapping.causes import MAP_MEASURES, MEASURES, Cause, Symptoms
from mesa_vision.mapping.floor_map import FloorMap
from mesa_vision.mapping.grid import Array
from mesa_vision.mapping.jumps import Jumps
from mesa_vision.mapping.misfits import (
    Comparison,
    Keyframe,
    MapDistances,
    Surfaces,
    is_furniture,
    motion_between,
)
from mesa_vision.mapping.sighting import DepthView

T = TypeVar('T')

# In seconds.
PERIOD = 0.45
"""The least time between two keyframes."""
LONGEST_WAIT = 20.0
"""A frame waits at most this long for its verdict."""
LONGEST_PAUSE = 60.0
"""A longer gap between two frames starts a new recording."""
PARTNER_AGE = 4.5
"""A keyframe is compared with views up to this old. Odometry drifts little in that time."""
REVIEW = 10.0
"""The cause of a fault that goes on is looked for again this often."""

KEPT, JUDGED = 240, 20
"""How many keyframes are kept, and how many of the latest are searched for a cause."""


class _Rule(NamedTuple):
    suspect: float
    """A misfit above this is suspect. That is enough for a fault if a mistake explains it."""
    certain: float
    """A misfit above this needs no explanation."""
    limit: float
    """The seconds of misfit that make a fault."""
    credit: float
    """The seconds that one second of fit takes off. Wrong inputs often fit by chance."""


_RULES = {
    'floor': _Rule(0.5, 0.5, 4.0, 1.0),
    'views': _Rule(0.15, 0.6, 4.0, 0.25),  # People who walk about cause small misfits.
    'path': _Rule(0.5, 0.5, 9.0, 0.5),  # A localiser may be wrong for some seconds, and recover.
    'walls': _Rule(0.15, 0.5, 9.0, 0.3),
    'jumps': _Rule(0.5, 0.5, 5.0, 0.5),  # Its misfit is 1 if the localiser has just jumped.
}
_DEPTH_FAULTS = ('floor', 'depth unit', 'calibration', 'mount')
"""Under these, a pose still tells which room the robot is in."""


class Fault(NamedTuple):
    """One kind of disagreement, with the stamps at which it first and last held."""

    text: str
    """What is wrong, its likely cause and the remedy."""
    start_ns: int
    end_ns: int
    active: bool


@dataclass
class Verdict(Generic[T]):
    """What may be used of a frame."""

    frame: T
    stamp_ns: int | None
    jump: Array | None = None
    """If the localiser has just jumped, the 4×4 motion that takes earlier points along."""
    countable: bool = True
    placed: bool = True
    """Whether its pose still tells which room it is in."""


@dataclass
class _Sum:
    """One measure's running sum."""

    rule: _Rule
    seconds: float = 0.0
    suspects: list[tuple[int, float]] = field(default_factory=list)
    """The stamp and the misfit of each suspect keyframe since the sum was 0."""
    proof: float = 0.0
    """The seconds of close fit since the start or the last fault."""
    scattered: float = 0.0
    """The seconds of misfit since the last search for their cause, with no credit taken off."""
    cleared: int = 0
    """How often a search for the cause of a small misfit has found none."""

    def add(self, stamp_ns: int, misfit: float, seconds: float) -> None:
        if misfit > self.rule.suspect:
            self.seconds = min(self.seconds + seconds, self.rule.limit)
            self.scattered += seconds
            self.suspects = [*self.suspects[-KEPT:], (stamp_ns, misfit)]
        elif not math.isnan(misfit):
            self.lessen(self.rule.credit * seconds)
            self.proof += seconds * (not self.seconds and misfit < self.rule.suspect / 3)

    def holds_back(self, stamp_ns: int) -> bool:
        """Whether frames should wait for the outcome. For a passer-by they should not."""
        least = self.rule.certain if self.proof or self.cleared else self.rule.suspect
        return any(misfit > least and stamp_ns - at < 3e9 for at, misfit in self.suspects[-6:])

    def lessen(self, seconds: float = math.inf) -> None:
        self.seconds = max(self.seconds - seconds, 0)
        self.suspects = self.suspects if self.seconds else []


class _Checked(NamedTuple):
    stamp_ns: int
    evidence: Comparison
    misfits: list[float]


@dataclass
class _Episode:
    """One time that a fault held. `explained` says that undoing the cause removes the misfit."""

    cause: Cause
    explained: bool
    start_ns: int
    end_ns: int


class Agreement(Generic[T]):
    """A gate for one camera's frames. They come out in their order, each with a verdict."""

    def __init__(self, floor: FloorMap | None = None) -> None:
        self.floor, self._distances = floor, MapDistances.of(floor) if floor else None
        self._episodes: list[_Episode] = []
        self._waiting: deque[tuple[float, Verdict[T]]] = deque()
        self._time, self._stamp_ns = 0.0, 0
        self._start_recording(0)

    def _start_recording(self, stamp_ns: int) -> None:
        self._jumps, self._jumped = Jumps(), False
        self._owed: Array | None = None
        """The motion of all jumps since the last countable frame."""
        self._checked: deque[_Checked] = deque(maxlen=KEPT)
        self._trajectory: list[tuple[float, Pose]] = []
        self._sums = {name: _Sum(rule) for name, rule in _RULES.items()}
        self._open: _Episode | None = None
        self._searched_at = -math.inf
        self._sound_from = stamp_ns
        """The start of the recording, or the end of its last fault."""

    @property
    def faults(self) -> list[Fault]:
        """One for each kind that was found."""
        faults: dict[str, Fault] = {}
        for each in self._episodes:
            first = faults.get(each.cause.kind) or Fault(each.cause.text, each.start_ns, 0, False)
            faults[each.cause.kind] = first._replace(end_ns=each.end_ns, active=each is self._open)
        return list(faults.values())

    def doubt(self, stamp_ns: int) -> str:
        """The text of a fault that held at this stamp, or ''. It may have been found later."""
        held = (each for each in self._episodes if each.start_ns <= stamp_ns <= each.end_ns)
        return next((each.cause.text for each in held), '')

    def use_floor(self, floor: FloorMap) -> None:
        """Check against this floor map from now on."""
        self.floor, self._distances = floor, MapDistances.of(floor)

    def add(
        self, frame: T, stamp_ns: int | None, pose: Pose | None, view: DepthView | None
    ) -> list[Verdict[T]]:
        """Take the next frame, and return the verdicts that are now settled."""
        if stamp_ns is None:
            return [*self.flush(), Verdict(frame, None)]
        settled, step = [], (stamp_ns - self._stamp_ns) / 1e9
        if not -1 < step <= LONGEST_PAUSE:
            settled = self.flush()
            self._start_recording(stamp_ns)
        self._time, self._stamp_ns = self._time + min(max(step, 0), LONGEST_PAUSE), stamp_ns
        jump = self._jumps.update(self._time, pose, view) if pose and view else None
        self._jumped |= jump is not None
        self._waiting.append((self._time, Verdict(frame, stamp_ns, jump)))
        if pose:
            self._follow(pose, view)
        return settled + self._release(self._time - LONGEST_WAIT)

    def flush(self) -> list[Verdict[T]]:
        """Settle the frames that wait, because no more may come."""
        for name, total in self._sums.items():
            # Inputs that have never fitted get no benefit of the doubt.
            if self._waiting and not (self._open or total.proof) and len(total.suspects) >= 3:
                self._judge(name)
        return self._release(math.inf)

    def _follow(self, pose: Pose, view: DepthView | None) -> None:
        """Keep the pose, and check the frame if a keyframe is due."""
        if not self._trajectory or self._time - self._trajectory[-1][0] > 0.05:
            self._trajectory.append((self._time, pose))
            del self._trajectory[:-1000]
        earlier = [each.evidence.keyframe for each in list(self._checked)[-10:]]
        seconds = self._time - earlier[-1].time if earlier else PERIOD
        # Where only some frames have depth, the keyframe waits a little for one that has.
        if seconds >= PERIOD * (1 if view or not earlier else 2):
            surfaces = Surfaces.of(view) if view else None
            keyframe = Keyframe(self._time, pose, surfaces, _is_level(pose, earlier))
            self._weigh(self._measure(keyframe, earlier), min(seconds, 1.0))

    def _measure(self, keyframe: Keyframe, earlier: list[Keyframe]) -> dict[str, float]:
        """The misfits that count towards the sums. NaN counts neither way."""
        evidence = Comparison(keyframe, _partners(keyframe, earlier))
        misfits = {name: evidence.misfit(name, self._distances) for name in MEASURES}
        self._checked.append(_Checked(self._stamp_ns, evidence, list(misfits.values())))
        if self._open and self._open.explained:
            # The fault stands until the inputs fit better as they are than with it undone.
            gain = self._gain(self._open.cause, self._checked[-1])
            return dict.fromkeys(_RULES, float(gain > 0) if abs(gain) > 0.1 else math.nan)
        if is_furniture(keyframe, earlier):
            misfits['floor'] = math.nan
        if earlier and not _has_moved(earlier[-1].pose, keyframe.pose):
            # A parked robot sees one thing for long, be it a staircase, a mirror or a crowd.
            for name, misfit in misfits.items():
                total = self._sums[name]
                excused = misfit < 0.8 if name == 'views' else total.proof > 0
                if excused and (name == 'views' or misfit > total.rule.suspect):
                    misfits[name] = math.nan
        if self._jumped and not self._open and misfits['walls'] <= _RULES['walls'].suspect:
            for name in MAP_MEASURES:  # The localiser has put itself right.
                self._sums[name].lessen()
        return misfits | {'jumps': float(self._jumped)}

    def _weigh(self, misfits: dict[str, float], seconds: float) -> None:
        """Add a keyframe to the sums, and open or close an episode if they say so."""
        self._jumped = False
        for name, total in self._sums.items():
            total.add(self._stamp_ns, misfits[name], seconds)
            if math.isnan(misfits[name]) and not self._open:
                total.lessen(seconds / 10)
            elif misfits[name] == 0 and self._open and self._open.explained:
                total.lessen(seconds)
        for name, total in self._sums.items():
            if total.seconds >= total.rule.limit and misfits[name] > total.rule.suspect:
                return self._judge(name)
        if self._open and not any(total.seconds for total in self._sums.values()):
            self._sound_from, self._open = self._open.end_ns, None
            self._sums['walls'].scattered = 0.0
        elif self._open and any(misfits[name] > rule.suspect for name, rule in _RULES.items()):
            self._open.end_ns = self._stamp_ns
        elif not self._open and self._sums['walls'].scattered >= _RULES['walls'].limit * 0.75:
            self._judge_scattered()
        return None

    def _symptoms(self, checked: list[_Checked]) -> Symptoms:
        evidence, misfits = [c.evidence for c in checked], np.array([c.misfits for c in checked])
        return Symptoms(evidence, misfits, self._distances, self._trajectory)

    def _judge_scattered(self) -> None:
        """A map that is shifted along a corridor misfits only now and then, but always alike."""
        self._sums['walls'].scattered = 0.0
        history = [each for each in self._checked if each.stamp_ns >= self._sound_from]
        symptoms = self._symptoms(history[:: 1 + len(history) // (2 * JUDGED)])
        if cause := symptoms.explanation('walls'):
            self._start_episode(cause, self._stamp_ns, ['walls'])
            self._explain(self._episodes[-1], cause)

    def _start_episode(self, cause: Cause, start_ns: int, measures: list[str]) -> None:
        self._open = _Episode(cause, False, start_ns, self._stamp_ns)
        self._episodes.append(self._open)
        for name, total in self._sums.items():
            total.proof = 0.0
            total.seconds = total.rule.limit if name in measures else total.seconds

    def _judge(self, measure: str) -> None:
        """Look for the cause of a measure's misfit, and open an episode or clear the suspicion."""
        symptoms = self._symptoms(list(self._checked)[-JUDGED:])
        if self._open:
            self._open.end_ns = self._stamp_ns
            if self._time - self._searched_at > REVIEW:
                self._searched_at = self._time
                self._review(self._open, symptoms)
            return

        total = self._sums[measure]
        least = min(total.rule.certain, 0.4 if symptoms.clocks_apart else 1)
        certain = np.median([misfit for _, misfit in total.suspects]) > least
        # In a crowd, searches that find nothing become rarer.
        cause, due = None, self._time - self._searched_at > min(2 * total.cleared, 2 * REVIEW)
        if measure in MEASURES and (certain or due):
            self._searched_at, cause = self._time, symptoms.explanation(measure)
            total.cleared += not cause
        if not (cause or certain):
            return total.lessen()
        # Only its walls prove a map. Any map has some free floor.
        depth = any(each.keyframe.surfaces for each in symptoms.evidence)
        witness = 'walls' if measure in MAP_MEASURES and depth else measure
        proven = self._sums[witness].proof >= total.rule.limit
        start = total.suspects[0][0] if proven else self._sound_from
        self._start_episode(symptoms.unexplained(measure), start, [measure, witness])
        if cause:
            self._explain(self._episodes[-1], cause)
        return None

    def _review(self, episode: _Episode, symptoms: Symptoms) -> None:
        """More evidence may explain a fault, or show that its explanation was chance."""
        shares = np.nan_to_num(symptoms.misfits) > [_RULES[name].suspect for name in MEASURES]
        if shares.sum() < 5 or (episode.explained and symptoms.remainder(episode.cause) < 0.6):
            return
        measure = MEASURES[int(shares.sum(axis=0).argmax())]
        if cause := symptoms.explanation(measure):
            self._explain(episode, cause)
        elif episode.explained:
            episode.cause, episode.explained = symptoms.unexplained(measure), False

    def _explain(self, episode: _Episode, cause: Cause) -> None:
        """A mistake holds since the inputs last fitted better as they are, or from the start."""
        episode.cause, episode.explained = cause, True
        before = [each for each in self._checked if each.stamp_ns < episode.start_ns]
        better = (each.stamp_ns + 1 for each in reversed(before) if self._gain(cause, each) < -0.2)
        oldest = self._checked[0].stamp_ns if len(self._checked) == KEPT else self._sound_from
        episode.start_ns = min(episode.start_ns, max(next(better, oldest), self._sound_from))

    def _gain(self, cause: Cause, checked: _Checked) -> float:
        """By how much undoing a mistake lessens a keyframe's misfits."""
        gains = np.subtract(checked.misfits, cause.misfits(checked.evidence, self._distances))
        return float(gains[np.isfinite(gains)].sum())

    def _release(self, overdue: float) -> list[Verdict[T]]:
        """Frames wait for the outcome of a suspicion, unless it is known or overdue."""
        settled, episode = [], self._open
        undecided = episode or any(each.holds_back(self._stamp_ns) for each in self._sums.values())
        while self._waiting:
            time, verdict = self._waiting[0]
            assert verdict.stamp_ns is not None
            if episode and time < overdue:
                episode.end_ns = max(episode.end_ns, verdict.stamp_ns)
            if episode and verdict.stamp_ns <= episode.end_ns:
                verdict.countable = verdict.stamp_ns < episode.start_ns
                verdict.placed = verdict.countable or episode.cause.kind in _DEPTH_FAULTS
            elif undecided and time >= overdue:
                break
            # Jumps wait for a frame that is used: a localiser that got lost may jump back.
            if verdict.jump is not None:
                self._owed = verdict.jump if self._owed is None else verdict.jump @ self._owed
            verdict.jump, self._owed = (
                (self._owed, None) if verdict.countable else (None, self._owed)
            )
            settled.append(self._waiting.popleft()[1])
        return settled


def _has_moved(before: Pose, after: Pose) -> bool:
    metres, radians = motion_between(before.matrix, after.matrix)
    return metres > 0.02 or radians > 0.02


def _is_level(pose: Pose, earlier: list[Keyframe]) -> bool:
    """Whether the robot's base is upright, or the camera keeps its tilt and has no roll."""
    up = pose.matrix[2, :3]
    if pose.mount is not None and up @ pose.mount[2, :3] > 0.998:
        return True
    return abs(up[0]) < 0.02 and all(up @ each.pose.matrix[2, :3] > 0.9998 for each in earlier)


def _partners(keyframe: Keyframe, earlier: list[Keyframe]) -> tuple[Keyframe, ...]:
    """The last view, and the oldest that shows much the same: errors grow with the motion."""
    views = [each for each in earlier if each.surfaces and keyframe.time - each.time < PARTNER_AGE]
    for each in views[:-1]:
        metres, radians = motion_between(each.pose.matrix, keyframe.pose.matrix)
        if metres < 1.5 and radians < 0.6:
            return views[-1], each
    return tuple(views[-1:])

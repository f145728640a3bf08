"""A patrol of the demo's generated floor: its rooms and counts, and what mapping costs."""

import argparse
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

from benchmarks.measure import print_table
from mesa_vision.camera.poses import Poses
from mesa_vision.counting.model import DensityModel
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import train_counter
from mesa_vision.data.bags.poses import RecordedPoses
from mesa_vision.data.dotted import read_dotted
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.data.sources import read_frames
from mesa_vision.demo.building import write_building
from mesa_vision.mapping.findings import Findings
from mesa_vision.mapping.names import named
from mesa_vision.mapping.patrol import Patrol
from mesa_vision.mapping.rooms import room_map
from mesa_vision.mapping.sighting import sight
from mesa_vision.mapping.stay import Observation
from mesa_vision.places.model import PlaceModel
from mesa_vision.places.training import train_places
from mesa_vision.workflows.patrol_files import floor_layout


def observe(bag, counter, places):
    """Return the observations, and the CPU seconds of the models and of making the rest."""
    poses, counts = RecordedPoses(bag, Poses()), counter.stream()
    observations, models, rest = [], 0.0, 0.0
    for frame in read_frames(bag):
        start = time.process_time()
        count, answer = counts.update(frame), places.answer(places.evidence(frame))
        middle = time.process_time()
        shares = dict(zip([*places.categories, 'unknown'], answer.probabilities.tolist()))
        pose, sighting = poses.pose(frame, 'map')[1], sight(frame, count)
        if observations:  # The first frame also loads libraries and compiled code.
            models, rest = models + middle - start, rest + time.process_time() - middle
        observations.append(Observation(frame.stamp_ns, pose, shares, sighting))
    return observations, models, rest


def drive(observations, layout, laps=1):
    patrol, lap_ns = Patrol(Findings(layout)), len(observations) * 10**9
    for lap in range(laps):
        for each in observations:
            patrol.add(replace(each, stamp_ns=each.stamp_ns + lap * lap_ns))
    patrol.end_recording()
    return named(room_map(patrol.findings(), 'map'), [])


def room_rows(building, found, how):
    for room in found.rooms:
        true, tally = building.space_at(room.goal), room.tally
        count = '' if tally.count is None else f'{tally.count:.1f}'
        interval = '' if tally.high is None else f'{tally.low:.1f} to {tally.high:.1f}'
        seen = '' if tally.seen is None else f'{tally.seen:.0%}'
        yield how, true.category, room.category, true.balls, count, interval, seen


def peak_megabytes(observations, layout, laps):
    tracemalloc.start()
    drive(observations, layout, laps)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f'{peak / 1e6:.1f}'


def main(models=None, seed=0):
    with tempfile.TemporaryDirectory() as folder:
        building = write_building(Path(folder), seed)
        train = building.world.train
        if models:
            counter = DensityModel.load(models / 'counter.model')
            places = PlaceModel.load(models / 'places.model')
        else:
            counter = train_counter([list(read_dotted(train))], None, Settings(stereo=True))
            places = train_places([read_sequence(train)])
        observations, in_models, in_sighting = observe(building.world.bag, counter, places)
        layouts = {'Floor map': floor_layout(building.floor_map), 'No floor map': None}

    rooms, costs, frames = [], [], len(observations)
    for how, layout in layouts.items():
        rooms += room_rows(building, drive(observations, layout), how)
        start = time.process_time()
        drive(observations, layout)
        mapping = in_sighting + time.process_time() - start
        times = f'{1000 * in_models / frames:.0f}', f'{1000 * mapping / frames:.1f}'
        peaks = (peak_megabytes(observations, layout, laps) for laps in (1, 2, 10))
        costs.append((how, *times, f'{mapping / in_models:.1%}', *peaks))
    print_table(['', 'Room', 'Named', 'Balls', 'Count', 'Interval', 'Seen'], rooms)
    print_table(
        [
            '',
            'Models, CPU ms a frame',
            'Mapping',
            'Share',
            'MB, 1 lap',
            'MB, 2 laps',
            'MB, 10 laps',
        ],
        costs,
    )


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--models', type=Path, help="the demo's folder, to use its trained models")
    parser.add_argument('--seed', type=int, default=0, help="of the building; the demo's is 0")
    main(**vars(parser.parse_args()))

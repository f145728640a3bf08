"""A patrol of the demo's generated floor: its rooms and counts, and what mapping costs."""

import argparse
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.measure import print_table
from benchmarks.patrol_scenes import patrolled, timed
from mesa_vision.camera.frame import decoded_once
from mesa_vision.camera.poses import Poses
from mesa_vision.counting.model import DensityModel
from mesa_vision.counting.settings import Settings
from mesa_vision.counting.train import train_counter
from mesa_vision.data.bags.poses import RecordedPoses
from mesa_vision.data.dotted import read_dotted
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.data.sources import read_frames
from mesa_vision.demo.building import write_building
from mesa_vision.mapping.sighting import sight
from mesa_vision.mapping.stay import Reading
from mesa_vision.places.model import PlaceModel
from mesa_vision.places.training import train_places
from mesa_vision.workflows.patrol_files import count_text, floor_layout


def observe(bag, counter, places):
    """Return the readings, and the CPU seconds of the models and of making the sightings."""
    poses, counts, rooms = RecordedPoses(bag, Poses()), counter.stream(), places.stream()
    readings, models, rest = [], 0.0, 0.0
    for frame in map(decoded_once, read_frames(bag)):
        start = time.process_time()
        count, place = counts.update(frame), rooms.update(frame)
        middle = time.process_time()
        shares = dict(zip([*places.categories, 'unknown'], place.probabilities.tolist()))
        pose, sighting = poses.pose(frame, 'map')[1], sight(frame, count)
        if readings:  # The first frame also loads libraries and compiled code.
            models, rest = models + middle - start, rest + time.process_time() - middle
        reading = Reading(frame.stamp_ns, pose, shares, (sighting,))
        readings.append(replace(reading, evidence_seconds=place.observation.seconds))
    return readings, models, rest


def room_rows(floor, found, how):
    for room in found.rooms:
        space, tally = floor.space_at(np.array(room.goal[:2])), found.tallies[room.number]
        truth = floor.truth(space)
        classes = (f'{name} {n.count:.0f} of {truth[name]}' for name, n in tally.classes.items())
        names = floor.spaces[space].category, room.category
        yield how, *names, truth.total(), count_text(tally), ', '.join(classes)


def peak_megabytes(readings, layout, laps):
    readings = timed(readings * laps)
    tracemalloc.start()
    patrolled(readings, layout=layout)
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
            counter = train_counter(
                [list(read_dotted(train))], None, Settings(stereo=True, features='dinov2')
            )
            places = train_places([read_sequence(train)])
        readings, in_models, in_sighting = observe(building.world.bag, counter, places)
        layouts = {'Floor map': floor_layout(building.floor_map), 'No floor map': None}

    rooms, costs, frames = [], [], len(readings)
    for how, layout in layouts.items():
        rooms += room_rows(building.floor, patrolled(readings, layout=layout), how)
        start = time.process_time()
        patrolled(readings, layout=layout)
        mapping = in_sighting + time.process_time() - start
        times = f'{1000 * in_models / frames:.0f}', f'{1000 * mapping / frames:.1f}'
        costs.append((how, *times, *(peak_megabytes(readings, layout, n) for n in (1, 3, 6))))
    print_table(['', 'Room', 'Named', 'Truth', 'Count', 'By class'], rooms)
    print_table(['', 'Models, CPU ms a frame', 'Mapping', 'MB, 1 lap', '3 laps', '6 laps'], costs)


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--models', type=Path, help="the demo's folder, to use its trained models")
    parser.add_argument('--seed', type=int, default=0, help="of the building; the demo's is 0")
    main(**vars(parser.parse_args()))

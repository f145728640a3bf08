import pytest
from hypothesis import given
from hypothesis import strategies as st

from mesa_vision.camera.pairing import MAX_WAITING, Pairer, Synchronizer


def feed(pairer, arrivals):
    """Arrivals such as 'L0.1 R0.1'. The payload is the stamp."""
    return [
        pair
        for word in arrivals.split()
        for stamp in [float(word[1:])]
        for pair in pairer.add(
            {'L': 'left', 'R': 'right', 'D': 'depth'}[word[0]], round(stamp * 1e9), stamp
        )
    ]


def sides(pairs):
    return [(pair.left, pair.right) for pair in pairs]


def test_a_right_camera_3_ms_late_is_paired_under_the_left_stamp():
    pairs = feed(Pairer(), ' '.join(f'L{n / 10} R{n / 10 + 0.003}' for n in range(20)))
    assert sides(pairs) == [(n / 10, n / 10 + 0.003) for n in range(20)]
    assert pairs[1].stamp_ns == 100_000_000


def test_tolerance_0_pairs_exactly():
    assert sides(feed(Pairer(0), 'L1 R1.000001 R1.1 L1.1')) == [(1, None), (1.1, 1.1)]


@pytest.mark.parametrize('tolerance', [0.01, 1])
@pytest.mark.parametrize('arrivals', ['L0 R0 L0.1 L0.2 R0.2', 'R0 L0 L0.1 R0.2 L0.2'])
def test_a_frame_is_never_paired_with_another_moment(tolerance, arrivals):
    pairer = Pairer(tolerance)
    assert sides(feed(pairer, arrivals)) == [(0, 0), (0.1, None), (0.2, 0.2)]
    assert pairer.unpaired == {'left': 1, 'right': 0}


def test_a_looping_bag_gives_five_pairs_and_one_jump():
    pairs = feed(Pairer(), 'L10 R10 L11 R11 R12 L12 R10 L10 L11 R11')
    assert sides(pairs) == [(stamp, stamp) for stamp in (10, 11, 12, 10, 11)]
    assert [pair.jumped for pair in pairs] == [False, False, False, True, False]


def test_a_late_image_from_before_a_jump_costs_no_later_pair():
    assert sides(feed(Pairer(), 'L12 L10 R12 R10')) == [(12, None), (10, 10)]


def test_one_wild_stamp_costs_no_later_pair():
    assert sides(feed(Pairer(), 'L1 R1 L9999 R1.1 L1.2 R1.2')) == [(1, 1), (9999, None), (1.2, 1.2)]


def test_one_side_may_lag_by_several_frames():
    pairs = feed(Pairer(), 'L0 L0.1 L0.2 L0.3 R0 R0.1 R0.2 R0.3')
    assert sides(pairs) == [(stamp, stamp) for stamp in (0, 0.1, 0.2, 0.3)]


@pytest.mark.parametrize(('alive', 'dead'), [('L', 'right'), ('R', 'left')])
def test_a_dead_camera_is_not_waited_for_until_it_is_back(alive, dead):
    pairer = Pairer()
    assert len(feed(pairer, ' '.join(f'{alive}{n / 10}' for n in range(10)))) == 10
    assert pairer.dead == dead
    (alone,) = feed(pairer, f'{alive}1')
    assert (alone.stamp_ns, getattr(alone, dead)) == (10**9, None)
    assert sides(feed(pairer, 'L1.1 R1.1 L1.2 R1.2'))[-1] == (1.2, 1.2)
    assert pairer.dead is None


def test_cameras_on_different_clocks_give_left_images_without_jumps():
    pairer = Pairer()
    pairs = feed(pairer, ' '.join(f'L{n / 10} R{n / 10 + 50}' for n in range(100)))
    assert len(pairs) >= 94
    assert not any(pair.jumped or pair.right for pair in pairs)
    assert pairer.dead is None


def test_stamps_that_stand_still_pair_in_order():
    assert len(feed(Pairer(), 'L0 R0 R0 L0 L0 R0')) == 3


@given(st.lists(st.tuples(st.sampled_from(['left', 'right']), st.integers(0, 8)), max_size=120))
def test_every_left_image_comes_out_once_and_in_order(arrivals):
    pairer, pairs = Pairer(), []
    for index, (side, tenths) in enumerate(arrivals):
        pairs += pairer.add(side, tenths * 10**8, index)
    held = pairer.flush()
    assert len(held) <= 2 * MAX_WAITING
    lefts = [pair.left for pair in pairs + held if pair.left is not None]
    assert lefts == [index for index, (side, _) in enumerate(arrivals) if side == 'left']
    whole = [pair for pair in pairs if None not in (pair.left, pair.right)]
    assert all(arrivals[pair.left][1] == arrivals[pair.right][1] for pair in whole)
    assert len({pair.right for pair in whole}) == len(whole)


def test_depth_joins_its_pair_in_any_order_and_is_not_needed():
    synchronizer = Synchronizer()
    moments = feed(synchronizer, 'D1 L1 R1 L1.1 R1.1 R1.2 L1.2 D1.215 D1.3') + synchronizer.flush()
    assert [(m.left, m.right, m.depth) for m in moments] == [
        (1, 1, 1),
        (1.1, 1.1, None),
        (1.2, 1.2, 1.215),
    ]


def test_absent_streams_are_not_waited_for():
    synchronizer = Synchronizer()
    synchronizer.absent('right')
    synchronizer.absent('depth')
    assert sides(feed(synchronizer, 'L1 L2')) == [(1, None), (2, None)]


def test_a_burst_from_one_camera_does_not_make_the_other_seem_dead():
    pairs = feed(Pairer(), 'R0.0 R0.1 L0.0 L0.1 L0.2 R0.2')
    assert sides(pairs) == [(0.0, 0.0), (0.1, 0.1), (0.2, 0.2)]

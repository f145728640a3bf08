import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import Writer

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.messages import fill_image
from mesa_vision.camera.options import FrameOptions
from mesa_vision.data.bags.reader import typestore
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.sequences.categories import cold_category
from mesa_vision.data.sequences.labels import cold_labels
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.data.sequences.spans import restart
from mesa_vision.errors import InputError

PIXELS = np.zeros((4, 4), np.uint8)
DATE = 1_700_000_000


def folder_of(folder, *names, **texts):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / name), PIXELS)
    for name, text in texts.items():
        (folder / name.replace('_', '.')).write_text(text)
    return folder


def categories(*args, **options):
    return [visit.category for visit in read_sequence(*args, **options)]


def bag_categories(folder, first, table):
    """Six frames, one a second."""
    frames = [Frame.of(PIXELS, stamp_ns=(first + i) * 10**9) for i in range(6)]
    (folder / 'labels.csv').write_text(table)
    labels = categories(write_bag(folder / 'bag', frames), labels=folder / 'labels.csv')
    return ''.join(label or '-' for label in labels)


def test_a_table_by_image(tmp_path):
    table = 'Area;Label;Image;Stamp\nw;Big  hall ;C:\\floor\\010.PNG;1,5\n;;2.png;\n;CR-A;9;0,25\n'
    visits = read_sequence(
        folder_of(tmp_path, '2.png', '009.png', '010.png', '11.png', labels_csv=table)
    )
    assert [(v.frame.name, v.frame.stamp, v.category, v.area) for v in visits] == [
        ('2.png', None, None, None),
        ('009.png', 0.25, 'CR-A', None),
        ('010.png', 1.5, 'Big hall', 'w'),
        ('11.png', None, None, None),
    ]


def test_a_stereo_folder_with_and_without_labels(tmp_path):
    folder_of(tmp_path, 'left/a.png', 'right/a.png')
    assert categories(tmp_path) == [None]
    (visit,) = read_sequence(folder_of(tmp_path, labels_csv='image,category\nleft/a.png,Hall'))
    assert visit.category == 'Hall'
    assert visit.frame.right().shape == (4, 4)


def test_a_folder_for_each_category(tmp_path):
    folder_of(tmp_path, 'plan.png', 'Hall/1.png', 'Office/east/1.png', 'Office/west/left/1.png')
    rooms = [(visit.category, visit.area) for visit in read_sequence(tmp_path)]
    assert rooms == [('Hall', None), ('Office', 'Office/east'), ('Office', 'Office/west')]


@pytest.mark.parametrize(
    ('stamps', 'order'), [([7, 8, 9, 0, 1, 2], [7, 8, 9, 0, 1, 2]), ([5, 2, 4, 1, 3, 0], range(6))]
)
def test_stamps_give_the_order_only_where_names_do_not(tmp_path, stamps, order):
    table = 'image,stamp\n' + ''.join(f'{i}.png,{stamp}\n' for i, stamp in enumerate(stamps))
    folder_of(tmp_path, *(f'{i}.png' for i in range(6)), labels_csv=table)
    assert [visit.frame.stamp for visit in read_sequence(tmp_path)] == list(order)


@pytest.mark.parametrize(
    ('rows', 'message'),
    [
        ('b.png,Hall', 'match no frame: it has b.png, and the frames are like a.png'),
        ('', 'match no frame: it is empty'),
        ('a.png,Hall\na.png,Office', "a.png is labelled both 'Hall' and 'Office'"),
    ],
)
def test_bad_tables_by_image(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        categories(folder_of(tmp_path, 'a.png', labels_csv=f'image,category\n{rows}'))


def test_a_cold_sequence(tmp_path):
    names = [f't1152212857.{digits}_x0.3_y-0.01_a-0.009.jpeg' for digits in ('193444', '398868')]
    folder_of(
        tmp_path, *(f'{camera}/{name}' for camera in ('std_cam', 'omni_cam') for name in names)
    )
    (tmp_path / 'localization').mkdir()
    folder_of(tmp_path / 'localization', places_lst=f'{names[0]} CR\r\n\r\n{names[1]}\t2PO1-A\r\n')
    assert [(v.frame.stamp_ns, v.category, v.area) for v in read_sequence(tmp_path)] == [
        (1152212857_193444000, 'Corridor', 'CR'),
        (1152212857_398868000, 'TwoPersonOffice', '2PO1-A'),
    ]
    assert cold_category('4-2PO-1') == 'TwoPersonOffice'


def test_every_real_cold_code_has_a_category(public_data):
    labels = [x for f in public_data.glob('cold_labels/*/places.lst') for _, x in cold_labels(f)]
    assert len(labels) == 16261
    assert all(label.stamp_ns and label.category != label.area for label in labels)


@pytest.mark.parametrize(
    ('first', 'table'),
    [
        (DATE, 'start,end,category\n0,2,a\n2,3,b\n5,9,c'),
        (DATE, 'from,to,label\n0:05,,c\n0:00,0:02,a\n0:02,0:03.5,b'),
        (DATE, f'start,end,category\n{DATE},,a\n{DATE + 2},{DATE + 3},b\n{DATE + 5},,c'),
        (DATE, f'start,end,category\n{DATE}e9,,a\n{DATE + 2}e9,{DATE + 3}e9,b\n{DATE + 5}e9,,c'),
        (100, 'start,end,category\n0,2,a\n2,3,b\n5,6,c'),
        (100, 'start,end,category\n100,102,a\n102,103,b\n105,106,c'),
        (1, 'start,end,category\n0,2,a\n2,3,b\n5,5,c'),
        (1, 'start,end,category\n1,3,a\n3,4,b\n6,6,c'),
        (1, 'start_stamp,end,category\n0,3,a\n3,4,b\n6,7,c'),
    ],
)
def test_a_bag_with_stamps_or_seconds_from_its_first_frame(tmp_path, first, table):
    assert bag_categories(tmp_path, first, table) == 'aabb-c'


@pytest.mark.parametrize(
    ('first', 'rows', 'message'),
    [
        (DATE, '50,60,a', 'the labels match no frame'),
        (DATE, '0,2000,a\n2000,3000,b\n3000,5000,c', 'match no frame in lines 3, 4: .* 5.000 s'),
        (DATE, '00:00:00,00:02:00,a\n00:02:00,00:05:00,b', 'match no frame in line 3'),
        (DATE, f'{DATE - 90},{DATE - 60},a\n{DATE - 60},{DATE + 9},b', 'no frame in line 2'),
        (DATE, f'{DATE}000,,a', 'line 2: .* looks like milliseconds'),
        (DATE, '0,3,a\n2,5,b', "line 3: 'b' starts before 'a' ends"),
        (DATE, '3,1,a', 'line 2: the end is before the start'),
        (DATE, '0:00,12.5,a', 'line 2: .* write all times as seconds, or all as mm:ss'),
        (1, '2,4,a', 'rename the column start to start_stamp or start_offset'),
    ],
)
def test_bad_tables_by_time(tmp_path, first, rows, message):
    with pytest.raises(InputError, match=message):
        bag_categories(tmp_path, first, f'start,end,category\n{rows}')


def write_labelled_bag(path, camera_ahead=0):
    store = typestore()
    kinds = {'/image_raw': 'sensor_msgs/msg/Image', '/room': 'std_msgs/msg/String'}
    with Writer(path, version=8) as writer:
        topics = {t: writer.add_connection(t, kind, typestore=store) for t, kind in kinds.items()}
        for second, text in enumerate([None, 'Hall', None, '', 'Office'], start=DATE):
            stamp = store.types['builtin_interfaces/msg/Time'](second + camera_ahead, 0)
            header = store.types['std_msgs/msg/Header'](stamp, '')
            image = store.types[kinds['/image_raw']](header, 0, 0, '', 0, 0, np.empty(0))
            messages = {'/image_raw': fill_image(image, PIXELS)}
            if text is not None:
                messages['/room'] = store.types[kinds['/room']](text)
            for topic, msg in messages.items():
                writer.write(topics[topic], second * 10**9, store.serialize_cdr(msg, kinds[topic]))


@pytest.mark.parametrize('camera_ahead', [0, 2, 3600, -20])
def test_a_label_topic_goes_by_the_time_of_recording(tmp_path, camera_ahead):
    write_labelled_bag(tmp_path / 'bag', camera_ahead)
    found = categories(tmp_path / 'bag', label_topic='room')
    assert found == [None, 'Hall', 'Hall', None, 'Office']
    assert categories(tmp_path / 'bag') == [None] * 5


def test_names_are_kept_as_typed_outside_cold(tmp_path):
    names = ['Lab-A', 'Lab-B', 'WS-A', '4-CR-1']
    table = 'image,category\n' + ''.join(f'{i}.png,{name}\n' for i, name in enumerate(names))
    folder_of(tmp_path / 'a', *(f'{i}.png' for i in range(4)), labels_csv=table)
    folder_of(tmp_path / 'b', *(f'{name}/1.png' for name in names))
    assert categories(tmp_path / 'a') == names
    assert sorted(categories(tmp_path / 'b')) == sorted(names)


def test_stamps_that_start_again_need_labels_by_name(tmp_path):
    frames = [Frame.of(PIXELS, stamp_ns=second * 10**9) for second in (10, 11, 12, 10, 11)]
    table = 'image,stamp\n' + ''.join(f'{i}.png,{f.stamp}\n' for i, f in enumerate(frames))
    folder = folder_of(tmp_path / 'f', *(f'{i}.png' for i in range(5)), labels_csv=table)
    labels = tmp_path / 'labels.csv'
    labels.write_text('start,end,category\n0,2,a\n3,4,b')
    with pytest.raises(InputError, match=r'the stamps start again at 3\.png'):
        categories(folder, labels=labels)
    labels.write_text('start,end,category\n0.png,2.png,a\n3.png,,b')
    assert categories(folder, labels=labels) == list('aaabb')
    labels.write_text('start,end,category\n0.png,7.png,a')
    with pytest.raises(InputError, match=r'line 2: there is no frame 7\.png'):
        categories(folder, labels=labels)


@pytest.mark.parametrize(
    ('stamps', 'index'), [([0, 2, 1, 3], None), ([0, 0, 1], None), ([0, 1, 0, 1], 2), ([5, 0], 1)]
)
def test_two_frames_in_the_wrong_order_are_no_restart(stamps, index):
    assert restart([stamp * 10**8 for stamp in stamps]) == index


def test_times_refer_to_the_stamps_in_a_folders_own_table(tmp_path):
    table = 'image,category,stamp\n0.png,x,0\n1.png,x,5\n2.png,x,9'
    folder = folder_of(tmp_path / 'f', '0.png', '1.png', '2.png', labels_csv=table)
    (tmp_path / 't.csv').write_text('start,end,category\n0,1,a\n4,6,b')
    assert categories(folder, labels=tmp_path / 't.csv') == ['a', 'b', None]


def test_a_row_between_two_frames_is_named(tmp_path, caplog):
    assert bag_categories(tmp_path, DATE, 'start,end,category\n0,2,a\n2.2,2.4,b') == 'aaa---'
    assert 'no frame was taken in the time of line 3' in caplog.text


def test_a_source_column_picks_the_rows_of_this_sequence(tmp_path):
    table = 'start,end,category,source\n0,9,a,elsewhere/other\n0,2,b,elsewhere/bag'
    assert bag_categories(tmp_path, DATE, table) == 'bbb---'


def test_nothing_in_a_folder_of_categories_is_dropped_in_silence(tmp_path, caplog):
    folder_of(tmp_path, 'plan.png', 'Hall/1.png', 'Hall/west/day/1.png')
    for name in 'Cellar', 'Office':
        (tmp_path / name).mkdir()
    for path in tmp_path / 'Office/clip.avi', tmp_path / 'stray.avi':
        video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*'MJPG'), 5, (32, 32))
        for _ in range(2):
            video.write(np.zeros((32, 32, 3), np.uint8))
        video.release()
    write_bag(tmp_path / 'Office/drive', [Frame.of(PIXELS, stamp_ns=1)])
    assert [(each.category, each.area) for each in read_sequence(tmp_path)] == [
        ('Hall', None),
        ('Hall', 'Hall/west/day'),
        *[('Office', 'Office/clip.avi')] * 2,
        ('Office', 'Office/drive'),
    ]
    assert 'left out: stray.avi' in caplog.text
    assert 'in another folder: plan.png\n' in caplog.text
    assert len(caplog.records) == 3
    assert 'no pictures, videos or bags in Cellar' in caplog.text


def test_frames_are_turned_as_the_options_say(tmp_path):
    (tmp_path / 'Hall').mkdir()
    cv2.imwrite(str(tmp_path / 'Hall/1.png'), np.zeros((4, 6), np.uint8))
    (labelled,) = read_sequence(tmp_path, FrameOptions(rotate=90))
    assert labelled.frame.left().shape == (6, 4)


def test_two_rows_without_an_end_cannot_start_together(tmp_path):
    with pytest.raises(InputError, match="line 4: 'c' starts before 'b' ends"):
        bag_categories(tmp_path, DATE, 'start,category\n0,a\n2,b\n2,c\n')

import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import Writer

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.messages import fill_image
from mesa_vision.data.bags.reader import typestore
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.sequences.categories import cold_category
from mesa_vision.data.sequences.labels import cold_labels
from mesa_vision.data.sequences.sequence import read_sequence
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
        ('009.png', 0.25, 'Corridor', 'CR-A'),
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


def test_a_recorded_label_topic(tmp_path):
    write_labelled_bag(tmp_path / 'skewed', camera_ahead=3600)
    with pytest.raises(InputError, match="the camera's clock"):
        categories(tmp_path / 'skewed', label_topic='room')
    write_labelled_bag(tmp_path / 'bag')
    assert categories(tmp_path / 'bag', label_topic='room') == [
        None,
        'Hall',
        'Hall',
        None,
        'Office',
    ]
    assert categories(tmp_path / 'bag') == [None] * 5

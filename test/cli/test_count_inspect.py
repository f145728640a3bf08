from pathlib import Path

from blobs import write_blobs, write_dots


def test_an_empty_dots_file_is_zero_and_none_is_not_labelled(command, tmp_path):
    data = write_blobs(tmp_path / 'data', [3, 5, 7])
    (data / 'frame0.csv').write_text('')
    (data / 'frame1.csv').unlink()
    result = command('count', 'inspect', data)
    assert result.out == 'image,count\nframe0.png,0\nframe2.png,7\n'
    assert 'not labelled: frame1.png' in result.err


def test_the_same_dot_twice_gets_a_warning(command, tmp_path):
    write_dots(write_blobs(tmp_path / 'data', [1]) / 'frame0.csv', [(5, 5), (5, 5)])
    assert command('count', 'inspect', 'data').err.startswith('warning: data/frame0.csv')


def test_an_unreadable_image_spoils_only_its_own_picture(command, tmp_path):
    (write_blobs(tmp_path / 'data', [3, 5]) / 'frame0.png').write_bytes(b'?')
    result = command('count', 'inspect', 'data', '--report', 'report', status=2)
    assert 'frame0.png' in result.err
    assert Path('report/index.html').read_text().count('data:image/jpeg') == 1


def test_a_report_is_kept_out_of_the_data(command, tmp_path):
    write_blobs(tmp_path / 'data', [3])
    assert 'input' in command('count', 'inspect', 'data', '--report', 'data/', status=2).err


def test_touching_dots_in_the_public_cells_all_count(command, public_data):
    rows = command('count', 'inspect', public_data / 'vgg_cells').rows
    assert (len(rows), sum(int(row['count']) for row in rows)) == (200, 35_192)


def test_several_classes_get_a_column_each(command, tmp_path):
    data = write_blobs(tmp_path / 'data', [0, 0])
    (data / 'frame0.csv').write_text('x,y,label\n5,5,<cup>\n9,9,chair\n20,9,chair\n')
    (data / 'frame1.csv').write_text('x,y,label,for class: chair\n5,5,chair\n')
    table = command('count', 'inspect', data, '--report', 'report').out
    assert table == 'image,count,count_<cup>,count_chair\nframe0.png,3,1,2\nframe1.png,1,,1\n'
    assert '<cup>' not in Path('report/index.html').read_text()
    assert command('count', 'inspect', data, '--label', 'chair').out.startswith('image,count\n')

import contextlib
import csv
import io
from datetime import timedelta

import openpyxl
import pytest
from data.annotation_samples import put
from hypothesis import given
from hypothesis import strategies as st

from mesa_vision.data.tables import read_table, write_table
from mesa_vision.errors import InputError


def numbers(folder, content):
    return read_table(put(folder, 'a.csv', content), ('x', 'y')).numbers('x', 'y')


@pytest.mark.parametrize(
    'content',
    [
        'x,y\n1.5,2\n1234,4\n',
        '\ufeffX;Y\r\n1,5;2\r\n1234;4\r\n',
        'x\ty\r1,5\t2\r1.234\t4',
        'x y\n1.5  2\n1234 4\n',
        'sep=;\nx;y\n1,5;2\n1\u202f234;4\n',
        'x,y\n"1,5",2\n1234,4\n',
        'x,y\n1.5,2\n"1,234",4\n',
        'Cells, x and y\n,,\nnote, Y (px) , X (px),\n"a, b", 2 ,1.5,\n,,,\n\n,4,1.234E+03,\n',
        'x,y\n1.5,2\nx,y\n1234,4\n',
        'x;y\n1,500;2,000\n1234,000;4,000\n',
        'Zählung\nx;y;Größe\n1,5;2;µ\n1234;4;\n'.encode('cp1252'),
    ],
)
def test_spreadsheets_read_like_clean_tables(tmp_path, content):
    assert numbers(tmp_path, content) == [[1.5, 1234], [2, 4]]


def test_three_decimals_in_every_cell_are_not_thousands(tmp_path):
    assert numbers(tmp_path, 'x;y\n12,345;6,500\n') == [[12.345], [6.5]]


@pytest.mark.parametrize(
    ('content', 'message'),
    [
        ('x;y\n598;1.228\n', "line 2: '1.228' may be 1228 or 1.228"),
        ('x,y\n598,"1,228"\n', "line 2: '1,228' may be"),
        ('x,y\n1,5,2,5\n', 'line 2: 4 cells under 2 columns'),
        ('x,y\n1,2\n\nTotal,1\n', "line 4: x is 'Total'"),
        ('x,y\n1,inf\n', 'not a number'),
        ('x,y,note\n1,2,"big\n3,4,\n5,6,\n', 'a quote'),
        ('x,y,note\n1,2,"big\n3,4,\n', 'a quote'),
        ('x,y,X\n1,2,3\n', "more than one column could be 'x'"),
        ('x,y\n1,2\n'.encode('utf-16-le'), 'CSV UTF-8'),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=f'a.csv.*{message}'):
        numbers(tmp_path, content)


def test_a_name_in_another_encoding_is_not_garbled(tmp_path):
    table = read_table(put(tmp_path, 'a.csv', 'room\nKüche\n'.encode('cp1252')), ('room',))
    with pytest.raises(InputError, match=r'line 2: .*CSV UTF-8'):
        table.texts('room')


def test_text_stays_text_and_reads_back(tmp_path):
    names = ['=1+1', '@a', '-b', 'a;=b', 'a,"b"', 'ä']
    write_table(tmp_path / 'a.csv', ['name', 'value'], [[name, -1.5] for name in names])
    rows = list(csv.reader(io.StringIO((tmp_path / 'a.csv').read_text('utf-8'))))
    assert rows[1:4] == [["'=1+1", '-1.5'], ["'@a", '-1.5'], ["'-b", '-1.5']]
    assert read_table(tmp_path / 'a.csv', ('name',)).texts('name') == names


def test_any_text_gives_numbers_or_our_error(tmp_path):
    @given(st.sampled_from(',;\t'), st.text('0123,.;\t\r\n "\'e-x', max_size=30))
    def check(delimiter, body):
        with contextlib.suppress(InputError):
            xs, ys = numbers(tmp_path, f'x{delimiter}y\n{body}')
            assert len(xs) == len(ys)

    check()


@pytest.mark.parametrize('encoding', ['utf-16-le', 'utf-16-be'])
def test_utf16_behind_its_mark_is_read(tmp_path, encoding):
    (tmp_path / 'a.txt').write_text('\ufeffname\tx\r\nKüche\t1,5\r\n', encoding)
    table = read_table(tmp_path / 'a.txt', ['name', 'x'])
    assert (table.texts('name'), table.numbers('x')) == (['Küche'], [[1.5]])


def test_the_sheet_of_a_workbook_that_has_the_header_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(['Notes'])
    sheet = book.create_sheet('Rooms')
    for row in (['Title'], [], ['Name', 'X', 'Start'], [101, 1.228, timedelta(seconds=3671.5)]):
        sheet.append(row)
    book.save(tmp_path / 'a.xlsx')
    table = read_table(tmp_path / 'a.xlsx', ['name', 'x'])
    assert (table.texts('name'), table.numbers('x'), table.lines) == (['101'], [[1.228]], [4])
    assert list(map(float, table.texts('start')[0].split(':'))) == [1, 1, 11.5]

    book.copy_worksheet(sheet)
    book.save(tmp_path / 'a.xlsx')
    with pytest.raises(InputError, match='Rooms, Rooms Copy each hold a table'):
        read_table(tmp_path / 'a.xlsx', ['name', 'x'])

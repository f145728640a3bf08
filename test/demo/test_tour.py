import pytest

from mesa_vision.data.tables import write_table
from mesa_vision.demo.tour import clear_demo


@pytest.mark.parametrize('edited', [None, 'a.csv', 'b.csv'])
def test_a_second_demo_keeps_the_dots_that_a_user_placed(tmp_path, edited):
    clear_demo(tmp_path)
    write_table(tmp_path / 'building' / 'a.csv', ('x', 'y'), [(1, 2)])
    if edited:
        (tmp_path / 'building' / edited).write_text('x,y\n3,4\n')
    clear_demo(tmp_path)
    assert not (tmp_path / 'building').exists()
    kept = [file.name for file in tmp_path.rglob('*.csv') if '3,4' in file.read_text()]
    assert kept == ([edited] if edited else [])
    assert len(list(tmp_path.glob('earlier_*'))) == bool(edited)

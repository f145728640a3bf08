"""What only a process of its own can show: imports, signals, pipes, terminals and clusters."""

import fcntl
import os
import pty
import signal
import struct
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from cluster import running_cluster, wait_until

COMMAND = [sys.executable, '-m', 'mesa_vision']
ENVIRONMENT = {**os.environ, 'PYTHONPATH': str(Path(__file__).parents[2]), 'PYTHONUNBUFFERED': ''}


def start(*argv, **options):
    pipes = {'stdout': subprocess.PIPE, 'stderr': subprocess.PIPE, 'env': ENVIRONMENT}
    return subprocess.Popen([*COMMAND, *map(str, argv)], text=True, **pipes | options)


def imported(*argv):
    process = start(*argv, env={**ENVIRONMENT, 'PYTHONPROFILEIMPORTTIME': '1'})
    err = process.communicate()[1]
    assert process.returncode == 0, err
    return {line.rpartition('|')[2].strip() for line in err.splitlines()}


def test_help_imports_no_library():
    modules = imported('--help')
    assert 'mesa_vision.cli.main' in modules
    assert not modules & {'numpy', 'cv2', 'tqdm'}


def test_one_image_imports_only_what_it_needs(counter, dotted):
    modules = imported('count', 'predict', counter, dotted / 'frame0.png')
    assert 'cv2' in modules
    assert not modules & {'joblib', 'sklearn', 'matplotlib', 'rosbags', 'onnxruntime', 'rclpy'}


@pytest.mark.parametrize(
    'words', ['count', 'count train', 'count predict', 'count evaluate', 'count inspect', 'export']
)
def test_each_command_has_help_and_says_what_is_missing(command, words):
    assert command(*words.split(), '--help').out.startswith(f'usage: mesa-vision {words}')
    assert 'required' in command(*words.split(), status=2).err


def test_a_closed_pipe_ends_quietly(dotted):
    reader, writer = os.pipe()
    os.close(reader)
    process = start('count', 'inspect', dotted, stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == ('', 141)


def test_a_full_disk_is_a_message(dotted):
    with open('/dev/full', 'w') as full:
        process = start('count', 'inspect', dotted, stdout=full)
    (message,) = process.communicate()[1].splitlines()
    assert 'No space left' in message
    assert process.returncode == 2


@pytest.mark.parametrize('stop', [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_the_old_table(command, counter, dotted, tmp_path, stop):
    command('count', 'predict', counter, dotted, '--csv', 'a.csv')
    old = (tmp_path / 'a.csv').read_text()
    (tmp_path / 'd').symlink_to(dotted)
    arguments = 'count', 'predict', counter, *['d'] * 20_000, '--csv', 'a.csv'
    # A shell that runs the tests in the background has them ignore Ctrl-C.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    terminal, screen = pty.openpty()
    fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack('4H', 24, 80, 0, 0))
    process = start(*arguments, cwd=tmp_path, stderr=screen)
    signal.signal(signal.SIGINT, previous)
    os.close(screen)
    with open(terminal, 'rb', buffering=0) as shown:
        wait_until(lambda: b'counting' in shown.read(1000))
        wait_until(lambda: list(tmp_path.glob('.*partial')))
        process.send_signal(stop)
        process.communicate()
        assert b'\x1b[Kinterrupted\r\n' in shown.read(100_000)
    assert process.returncode == 130
    assert sorted(path.name for path in tmp_path.iterdir()) == ['a.csv', 'd']
    assert (tmp_path / 'a.csv').read_text() == old


def test_a_cluster_that_loses_a_worker_gives_the_serial_table(
    command, counter, video_counter, dotted, training, tmp_path
):
    (tmp_path / 'cluster').mkdir()
    (tmp_path / 'd').symlink_to(dotted)
    with running_cluster(tmp_path / 'cluster') as cluster:
        for arguments in ('predict', video_counter, 'd', training), ('evaluate', counter, 'd'):
            remote = command('count', *arguments, '--scheduler', cluster.address)
            assert remote.out == command('count', *arguments, '--jobs', 1).out

        arguments = 'count', 'predict', counter, *['d', training] * 30
        process = start(*arguments, '--density', 'out', '--scheduler', cluster.address)
        wait_until(lambda: len(list(tmp_path.glob('out/*'))) > 5 or process.poll())
        cluster.workers[0].kill()
        assert len(list(tmp_path.glob('out/*'))) < 60
        out, err = process.communicate()
    assert process.returncode == 0, err
    assert 'error' not in err.lower()
    assert out == command(*arguments, '--jobs', 1).out
    assert len(list(tmp_path.glob('out/*/*.npy'))) == 270

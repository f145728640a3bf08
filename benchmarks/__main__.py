"""`make bench`: every benchmark that needs only the public data, each in a process of its own."""

import argparse
import subprocess
import sys

QUICK = [
    'mesa',
    'peer',
    'counting',
    'ablation',
    'places',
    'depth',
    'agreement',
    'patrol',
    'patrol_speed',
    'command_line',
    'topics',
]
LONG = {
    'cnn': ['counting', '--features', 'cnn'],
    'fast_counter': ['fast_counter'],
    'table1': ['table1'],
    'photographs': ['photographs'],
    'trust': ['trust'],
    'classes': ['classes'],
    'labelling': ['labelling'],
    'labelling_pages': ['labelling_pages'],
    'figure3': ['figure3'],
}


def main():
    commands = {name: [name] for name in QUICK} | LONG
    parser = argparse.ArgumentParser(description=__doc__)
    names = f'any of {", ".join(commands)} (default: all but {", ".join(LONG)})'
    parser.add_argument('names', nargs='*', metavar='NAME', help=names)
    chosen = parser.parse_args().names or QUICK
    if unknown := set(chosen) - set(commands):
        parser.error(f'no benchmark is called {unknown.pop()}')
    failed = []
    for name in chosen:
        print(f'\n## {name}', flush=True)
        module, *options = commands[name]
        if subprocess.run([sys.executable, '-m', f'benchmarks.{module}', *options]).returncode:
            failed.append(name)
    return f'failed: {", ".join(failed)}' if failed else 0


if __name__ == '__main__':
    sys.exit(main())

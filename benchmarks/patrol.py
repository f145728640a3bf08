"""The accuracy of patrols, and what mapping costs. Each part also runs alone."""

from importlib import import_module

PARTS = 'floors', 'cold', 'house', 'kitchen', 'people', 'coverage', 'demo'

if __name__ == '__main__':
    for name in PARTS:
        part = import_module(f'benchmarks.patrol_{name}')
        print(f'\n{part.__doc__}', flush=True)
        part.main()

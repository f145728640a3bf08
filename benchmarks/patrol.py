"""The accuracy of patrols, and what mapping costs. Each part also runs alone."""

from benchmarks import patrol_cold, patrol_demo, patrol_floors, patrol_kitchen

if __name__ == '__main__':
    for part in patrol_floors, patrol_cold, patrol_kitchen, patrol_demo:
        print(f'\n{part.__doc__}', flush=True)
        part.main()

"""Order the tests so that pytest-xdist's workers begin with the lab, and end together on the quick tests."""


def lab_tests_first(tests, *, workers):
    """`--dist worksteal` gives each worker an equal stretch of the list, so every stretch begins with lab tests.

    The other tests keep their order, so that few workers have to make a module's fixtures.
    """
    in_the_lab = [test for test in tests if "start_lab" in test.fixturenames]
    others = [test for test in tests if "start_lab" not in test.fixturenames]
    ordered = []
    for worker in range(workers):
        own = in_the_lab[worker::workers]
        stretch = (len(tests) - len(ordered)) // (workers - worker)
        room = max(0, stretch - len(own))
        ordered += own + others[:room]
        others = others[room:]
    return ordered + others

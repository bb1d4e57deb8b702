from stream.timeline.clock import WallClock


def test_jump_forward_is_believed_only_if_it_lasts_and_a_jump_back_at_once():
    machine = {"steady": 0, "error": 0}
    clock = WallClock(lambda: 5000 + sum(machine.values()), lambda: machine["steady"])

    def reading(steady, error):
        machine.update(steady=steady, error=error)
        return clock() - 5000

    assert reading(10, error=10**7) == 10
    assert reading(800, error=10**7) == 800
    assert reading(801, error=0) == 801
    assert reading(1000, error=10**7) == 1000
    assert reading(1901, error=10**7) == 10**7 + 1901
    assert reading(1902, error=-500) == 1402

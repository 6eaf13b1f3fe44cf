def test_the_switches_of_real_drivers_are_not_commands(shared, recovered):
    drivers = sorted((shared / "samples" / "drivers").glob("*.ko"))
    assert [recovered(path) for path in drivers] == [[]] * 6

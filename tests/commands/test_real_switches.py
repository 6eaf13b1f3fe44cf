from anefw_symbolic.commands.findings import DispatcherCandidate


def test_the_switches_of_real_drivers_are_not_commands(shared, recovered):
    drivers = sorted((shared / "samples" / "drivers").glob("*.ko"))
    assert len(drivers) == 6
    assert {type(finding) for path in drivers for finding in recovered(path)} <= {DispatcherCandidate}

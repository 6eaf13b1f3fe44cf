"""What an IPSW's BuildManifest.plist says of its members."""

import plistlib


def identity(chip, **paths):
    return {"ApChipID": chip, "Manifest": {name: {"Info": {"Path": path}} for name, path in paths.items()}}


def test_the_manifest_gives_the_chip_and_what_is_background(build, load):
    boards = [identity("0x8103", ANE="a.im4p", AOP="b.im4p"), identity("0x8112", ANE="c.im4p", AOP="b.im4p")]
    files = {name: build.im4p(build.firmware(name.encode()), tag=b"fwfw") for name in ("a.im4p", "b.im4p", "c.im4p")}
    images = load(build.zip({"BuildManifest.plist": plistlib.dumps({"BuildIdentities": boards}), **files}))
    code = [images[f"{name}!fwfw"] for name in files]
    assert [(image.generation, image.background) for image in code] == [
        ("h13", False),
        ("unknown", True),
        ("h14", False),
    ]


def test_a_damaged_manifest_is_a_lint(build, load):
    images = load(build.zip({"BuildManifest.plist": b"<plist><dict>"}))
    assert [(lint.rule, lint.location) for lint in images[""].lints] == [("unread-member", "BuildManifest.plist")]

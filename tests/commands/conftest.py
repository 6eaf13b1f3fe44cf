import pytest

import anefw
from anefw import CodeImage, Context
from anefw_symbolic.commands.analyzer import CommandAnalyzer
from helpers import functions_in


@pytest.fixture(scope="session")
def recovered(environment):
    """Runs the command analyzer in this process, on the last code image in a file."""

    def findings(path, **options):
        images = [image for _, image in anefw.load_all([path], environment=environment) if isinstance(image, CodeImage)]
        context = Context(None, None, functions_in(images[-1]))
        return list(CommandAnalyzer(**options).analyze(images[-1], context))

    return findings

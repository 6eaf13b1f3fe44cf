import pytest

import anefw
from anefw import CodeImage, Context, Function
from anefw_symbolic.commands.analyzer import CommandAnalyzer
from anefw_symbolic.functions.finder import find_functions


@pytest.fixture(scope="session")
def recovered(environment):
    """Runs the command analyzer in this process, on the last code image in a file."""

    def findings(path, **options):
        images = [image for _, image in anefw.load_all([path], environment=environment) if isinstance(image, CodeImage)]
        context = Context(None, None, {Function: list(find_functions(images[-1]))})
        return list(CommandAnalyzer(**options).analyze(images[-1], context))

    return findings

import functools
import warnings

import pytest
from report import made_up

from worthit.report.write import write_report


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    """The report folder of some made-up findings. Each is drawn once, and must not warn."""

    @functools.cache
    def folder(build):
        out = tmp_path_factory.mktemp(build.__name__)
        with warnings.catch_warnings(action="error"):
            write_report(build(), made_up.PREDICTIONS, out)
        return out

    return folder

import pytest
from harness import Pipeline

PIPELINE = pytest.StashKey[Pipeline]()


@pytest.fixture
def pipe(tmp_path, request):
    pipeline = request.node.stash[PIPELINE] = Pipeline(tmp_path)
    yield pipeline
    pipeline.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Shows the end of each program's log with a failure."""
    report = yield
    if report.failed and PIPELINE in item.stash:
        for program in item.stash[PIPELINE].programs:
            lines = program.log_path.read_text(errors="backslashreplace").splitlines()
            report.sections.append((str(program.log_path), "\n".join(line[:400] for line in lines[-40:])))
    return report

"""Makes each lit file a pytest item, so that one `pytest` runs everything."""

import lit.discovery
import lit.LitConfig
import pytest


def pytest_collect_file(file_path, parent):
    if file_path.suffix == ".mlir" and "Inputs" not in file_path.parts:
        return LitFile.from_parent(parent, path=file_path)
    return None


class LitFile(pytest.File):
    def collect(self):
        yield LitItem.from_parent(self, name="lit")


class LitItem(pytest.Item):
    def runtest(self):
        config = lit.LitConfig.LitConfig(
            progname="lit",
            path=[],
            diagnostic_level="error",
            useValgrind=False,
            valgrindLeakCheck=False,
            valgrindArgs=[],
            noExecute=False,
            debug=False,
            isWindows=False,
            order="lexical",
            params={},
        )
        (test,) = lit.discovery.find_tests_for_inputs(config, [str(self.path)])
        result = test.config.test_format.execute(test, config)
        if result.code.name != "PASS":
            pytest.fail(result.output or result.code.name, pytrace=False)

    def reportinfo(self):
        return self.path, None, self.path.name

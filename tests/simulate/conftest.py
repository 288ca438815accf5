def pytest_configure(config):
    config.addinivalue_line("markers", "long: left to CI, so that scripts/test stays short")

"""The library builds for projects that want nothing else of lfx."""

import shutil

PARENT = """
project('parent', 'c')
executable('consumer', 'consumer.c', dependencies: dependency('lfx'))
"""

WRAP = """
[wrap-git]
url = {url}
revision = main

[provide]
dependency_names = lfx
"""

C_TOOLCHAIN = "bash sh meson ninja cc as ld ar nm readelf rm pkg-config".split()


def test_subproject_from_a_git_url(shell, repository, workdir):
    (workdir / "meson.build").write_text(PARENT)
    (workdir / "subprojects").mkdir()
    (workdir / "subprojects/lfx.wrap").write_text(WRAP.format(url=repository.as_uri()))
    shell("meson setup build --force-fallback-for=lfx && ninja -C build", workdir, CXX="false")
    assert shell("build/consumer", workdir) == "5050\n"
    assert not list(workdir.glob("build/**/lfx-bench"))


def test_library_alone_needs_only_a_c_toolchain(shell, repository, workdir, tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in C_TOOLCHAIN:
        (tools / name).symlink_to(shutil.which(name))
    prefix = tmp_path / "prefix"
    log = shell(
        """meson setup build "$SOURCE" --prefix "$LFX_PREFIX" --libdir lib --buildtype plain \
            -Dwerror=true -Dtools=disabled -Dtests=disabled -Dck=disabled
        meson install -C build
        export PKG_CONFIG_PATH=$LFX_PREFIX/lib/pkgconfig:${PKG_CONFIG_PATH:-}
        cc consumer.c $(pkg-config --cflags --libs lfx) -Wl,-rpath,"$LFX_PREFIX/lib" """,
        workdir,
        PATH=tools,
        SOURCE=repository,
        LFX_PREFIX=prefix,
    )
    # Meson could fall back on the interpreter that runs it, which no PATH hides.
    assert "Program python" not in log
    assert shell("./a.out", workdir) == "5050\n"
    assert sorted(path.name for path in prefix.iterdir()) == ["include", "lib"]

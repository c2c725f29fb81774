"""When a writer's files appear, what a failure or a rival leaves, and who may read them."""

import contextlib
import errno
import os
import signal
import stat
import struct
import subprocess
import sys
import tempfile
import textwrap
import threading
from pathlib import Path

import pytest

import tfrio
from support import frame, require
from tfrio._storage.output import staging, transaction


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def write(path, *records, kind=tfrio.TFRecordWriter, **arguments):
    with kind(path, **arguments) as writer:
        for record in records:
            writer.write(record)


def write_set(prefix, *records, **arguments):
    write(prefix, *records, kind=tfrio.ShardedWriter, **arguments)


def read(paths):
    return list(tfrio.read_records(paths))


def names():
    return sorted(os.listdir())


def refusing(number):
    def refuse(*arguments):
        raise OSError(number, os.strerror(number))

    return refuse


def run(source):
    command = [sys.executable, "-c", textwrap.dedent(source)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize(("options", "later"), [("", None), ("GZIP", True), ("", False)])
def test_an_exception_leaves_the_earlier_file_and_keeps_the_records_hidden(options, later):
    write("data", b"old", index=True)
    with pytest.raises(KeyError) as caught, tfrio.TFRecordWriter("data", options) as writer:
        writer.write(b"new")
        raise KeyError
    [kept] = Path().glob(".*")
    assert caught.value.__notes__ == [
        f"data was not written; the records so far are in {kept.absolute()}"
    ]
    assert (read("."), read(kept)) == ([b"old"], [b"new"])
    assert names() == [kept.name, "data", "data.index"]
    write("data", b"newer", atomic=later)
    assert names() == ["data"]


def test_an_exception_before_any_record_leaves_nothing():
    with pytest.raises(KeyError), tfrio.TFRecordWriter("data", index=True):
        raise KeyError
    assert names() == []


def test_an_exit_that_prints_no_traceback_still_says_where_the_records_are(capsys):
    with pytest.raises(SystemExit), tfrio.TFRecordWriter("data") as writer:
        writer.write(b"a")
        sys.exit()
    assert read(capsys.readouterr().err.split()[-1]) == [b"a"]


def test_a_file_can_be_rewritten_from_itself():
    write("data", b"a", b"b")
    with tfrio.TFRecordWriter("data") as writer:
        for record in tfrio.read_records("data"):
            writer.write(record * 2)
    assert read("data") == [b"aa", b"bb"]


def test_flush_publishes_and_the_writer_goes_on_in_place():
    write("data", b"old", index=True)
    with tfrio.TFRecordWriter("data", index=True) as writer:
        writer.write(b"a")
        assert read("data") == [b"old"]
        writer.flush()
        assert len(tfrio.Source("data")) == 1
        writer.write(bytes(1 << 20))
        writer.flush()
        assert read("data") == [b"a", bytes(1 << 20)]
    assert (names(), len(tfrio.Source("data"))) == (["data", "data.index"], 2)


def test_writers_that_are_dropped_publish_their_records():
    def sink():
        with tfrio.ShardedWriter("generator", shards=1) as writer:
            while True:
                writer.write((yield))

    tfrio.ShardedWriter("dropped", shards=1).write(b"a")
    next(generator := sink())
    generator.send(b"b")
    generator.close()
    assert (read("."), len(names())) == ([b"a", b"b"], 2)


@pytest.mark.slow
def test_writers_that_are_open_at_exit_publish_unless_the_program_has_failed():
    script = """
        import multiprocessing, tfrio
        def start(name, fails):
            writers.extend([tfrio.TFRecordWriter(name), tfrio.ShardedWriter(name, shards=1)])
            for writer in writers[-2:]:
                writer.write(b"a")
            assert not fails
        writers = []
        for arguments in [("child", False), ("failed-child", True)]:
            child = multiprocessing.get_context("fork").Process(target=start, args=arguments)
            child.start()
            child.join()
        start("main", %s)
    """
    failed = run(script % True)
    assert read(failed.stderr.split("the records so far are in ")[-1].split()[0]) == [b"a"]
    assert [name for name in names() if name[0] != "."] == ["child", "child-00000-of-00001"]
    assert run(script % False).returncode == 0
    assert read("main") == read("main@1") == [b"a"]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_failed_child_replaces_no_file(method):
    Path("child.py").write_text(
        textwrap.dedent("""
            import sys, tfrio
            kept = []
            def work(name):
                writer = tfrio.TFRecordWriter(name)
                writer.write(b"new")
                if "kept" in name:
                    kept.append(writer)
                assert "raises" not in name
                sys.exit("exits" in name)
        """)
    )
    cases = ["raises", "raises-kept", "exits", "exits-kept", "good", "good-kept"]
    for name in cases:
        Path(name).write_bytes(frame(b"old"))
    script = f"""
        import multiprocessing, child
        context = multiprocessing.get_context("{method}")
        for name in {cases}:
            process = context.Process(target=child.work, args=[name])
            process.start()
            process.join()
    """
    assert run(script).returncode == 0
    assert [read(name) for name in cases] == [[b"old"]] * 4 + [[b"new"]] * 2


@pytest.mark.slow
def test_writers_whose_work_all_falls_at_exit_need_no_late_import():
    script = """
        import tfrio
        writers = [tfrio.ShardedWriter("t", shards=3), tfrio.TFRecordWriter("t.gz")]
        for writer in writers * 3:
            writer.write(bytes(300_000))
    """
    assert (run(script).stderr, len(read(["t@3", "t.gz"]))) == ("", 6)


@pytest.mark.slow
def test_a_closed_writer_is_silent_however_late_it_is_collected():
    script = """
        import sys, tfrio, tfrio._write.base
        with tfrio.TFRecordWriter("data") as sys.writer:
            pass
        tfrio._write.base.is_worker = None  # As it is once Python has cleared the module.
    """
    assert run(script).stderr == ""


@pytest.mark.slow
def test_a_killed_job_leaves_nothing_that_passes_for_whole_and_the_next_clears_up():
    script = """
        import os, signal, tfrio
        writers = [tfrio.TFRecordWriter("hidden"), tfrio.ShardedWriter("set", shards=2)]
        for options in ("", "GZIP"):
            writers += [tfrio.TFRecordWriter(f"few{options}", options, atomic=False)]
            writers += [tfrio.TFRecordWriter(f"added{options}", append=True)]
            many = tfrio.TFRecordWriter(f"many{options}", options, atomic=False, threads=1)
            writers.append(many)
            for _ in range(3000):
                many.write(bytes(1008))
        for writer in writers:
            writer.write(b"a")
        os.kill(os.getpid(), signal.SIGKILL)
    """
    write("added", b"old")
    write("addedGZIP", b"old", options="GZIP")
    assert run(script).returncode == -signal.SIGKILL
    in_place = [name + end for name in ("added", "few", "many") for end in ("", "GZIP")]
    assert [name for name in names() if name[0] != "."] == in_place
    assert [name for name in in_place if not tfrio.verify(name).damage] == []
    # TensorFlow takes a cut inside a header for the end of the file.
    assert os.path.getsize("many") % 1024 == 1020
    write("hidden", b"a")
    write_set("set", b"a", shards=1)
    assert names() == sorted([*in_place, "hidden", "set-00000-of-00001"])


@pytest.mark.parametrize("ending", ["flush", "close"])
def test_a_place_that_refuses_renames_is_written_in_place(monkeypatch, ending):
    write("data", b"an earlier record")
    monkeypatch.setattr(os, "replace", refusing(errno.ENOSYS))
    with tfrio.TFRecordWriter("data", index=True) as writer:
        writer.write(b"a")
        if ending == "flush":
            writer.flush()
        writer.write(b"b")
    assert (names(), Path("data").read_bytes()) == (["data", "data.index"], frame(b"a", b"b"))
    with pytest.raises(OSError, match="not implemented"):
        write("data", b"c", atomic=True)
    assert read("data") == [b"a", b"b"]


def test_a_place_that_refuses_hidden_files_is_written_in_place(monkeypatch):
    def refuse_hidden(path, *arguments, real=os.open):
        return (refusing(failure) if os.path.basename(path)[0] == "." else real)(path, *arguments)

    monkeypatch.setattr(os, "open", refuse_hidden)
    failure = errno.EACCES
    write("data", b"a", index=True)
    assert (names(), len(tfrio.Source("data"))) == (["data", "data.index"], 1)
    # A full disk is no reason to give up the earlier file.
    failure = errno.ENOSPC
    with pytest.raises(OSError, match="No space.*'data'"):
        write("data", b"b")
    assert read("data") == [b"a"]


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="no /dev/fd")
def test_a_file_that_is_named_by_its_descriptor_keeps_its_inode():
    with open("data", "w+b") as file:
        write(f"/dev/fd/{file.fileno()}", b"a")
        file.seek(0)
        assert file.read() == frame(b"a")


def test_a_temporary_file_can_be_read_through_its_handle():
    with tempfile.NamedTemporaryFile(dir=".") as file:
        with pytest.raises(TypeError):
            write(file.name, b"lost", None)
        assert file.read() == b""
        write(file.name, b"a")
        assert (file.read(), len(names())) == (frame(b"a"), 1)


@pytest.mark.parametrize("atomic", [False, True])
def test_a_second_appender_is_refused(atomic):
    write("data.gz", b"a")
    with tfrio.TFRecordWriter("data.gz", append=True, atomic=atomic) as writer:
        writer.write(b"b")
        with pytest.raises(BlockingIOError, match="appending"):
            write("data.gz", b"c", append=True)
    write("data.gz", b"d", append=True)
    assert read("data.gz") == [b"a", b"b", b"d"]


@pytest.mark.slow
def test_a_forked_child_neither_keeps_an_appenders_lock_nor_gives_it_up():
    script = """
        import os, sys, tfrio
        writer = tfrio.TFRecordWriter("data", append=True)
        if not os.fork():
            sys.exit()
        os.wait()
        try:
            tfrio.TFRecordWriter("data", append=True)
        except BlockingIOError:
            print("refused", flush=True)
        waits, ends = os.pipe()
        if not os.fork():
            os.close(ends)
            sys.exit(len(os.read(waits, 1)))
        writer.close()
        tfrio.TFRecordWriter("data", append=True).close()
    """
    result = run(script)
    assert (result.stdout, result.stderr) == ("refused\n", "")


def test_an_appender_that_works_on_a_copy_does_not_drop_what_another_has_added(tmp_path):
    require("fsspec")
    url = f"memory:/{tmp_path}/data"
    write(url, b"a")
    with pytest.raises(OSError, match="Another writer"), tfrio.TFRecordWriter(url, append=True):
        write(url, b"b", append=True)
    assert read(url) == [b"a", b"b"]


def test_of_two_writers_of_one_name_the_last_to_close_wins():
    with tfrio.TFRecordWriter("file") as file, tfrio.ShardedWriter("set", shards=2) as shards:
        for writer in (file, shards):
            writer.write(b"last")
        write("file", b"first")
        write_set("set", b"first", shards=3)
    assert (read("."), len(names())) == ([b"last", b"last"], 3)


def test_sets_that_are_published_at_once_do_not_mix(monkeypatch):
    def replace(source, destination, real=os.replace):
        real(source, destination)
        if not rival.ident:
            rival.start()
            has_met.wait()

    def write_rival():
        with contextlib.suppress(BlockingIOError):
            write_set("t", *[b"rival"] * 2, shards=2)
        has_met.set()

    rival, has_met = threading.Thread(target=write_rival), threading.Event()
    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(transaction, "_PAUSES_FOR_A_TURN", [0, 0])
    write_set("t", *[b"first"] * 3, shards=3)
    rival.join()
    assert (read("."), len(names())) == ([b"first"] * 3, 3)


def test_a_set_that_another_machine_has_finished_first_stays_whole(monkeypatch):
    with (
        pytest.raises(OSError, match="Another writer"),
        tfrio.ShardedWriter("t", max_records=1) as slow,
    ):
        slow.write(b"a")
        slow.write(b"b")
        slow.flush()
        monkeypatch.setattr(staging, "_this_machine", lambda: "0" * 8)
        with tfrio.ShardedWriter("t", shards=3) as quick:
            quick.write(b"quick")
    assert (read("."), len(names())) == ([b"quick"], 3)


def test_new_files_are_as_private_as_those_that_they_replace_or_copy():
    write("data.gz", b"a")
    write_set("t", b"a", shards=2)
    for name in names():
        os.chmod(name, 0o640)
    with tfrio.TFRecordWriter("data.gz", index=True), tfrio.ShardedWriter("t", shards=3) as shards:
        shards.write(b"b")
        shards.flush()
        hidden = [*Path().glob(".*.tmp"), *Path().glob(".*/.*-0")]
        assert [mode(path) for path in hidden if path.is_file()] == [0o600] * 3
    tfrio.repair("data.gz", "mended")
    assert [mode(name) for name in names()] == [0o640] * 6


@pytest.mark.parametrize("may_chown", [True, False])
def test_a_rewrite_opens_a_file_to_no_other_group(monkeypatch, may_chown):
    groups = [4242] if os.geteuid() == 0 else sorted(set(os.getgroups()) - {os.getegid()})
    if not groups:
        pytest.skip("this user has one group")
    write("data", b"a")
    os.chown("data", -1, groups[0])
    os.chmod("data", 0o660)
    if not may_chown:
        monkeypatch.setattr(os, "chown", refusing(errno.EPERM))
    write("data")
    expected = (groups[0], 0o660) if may_chown else (os.getegid(), 0o600)
    assert (os.stat("data").st_gid, mode("data")) == expected


def test_a_rewrite_keeps_an_acl():
    # The owner, one more user, the group, the mask and others: the mode alone would say 0o660.
    entries = [(1, 6, -1), (2, 6, 4242), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    write("data", b"a")
    try:
        os.setxattr("data", "system.posix_acl_access", acl)
    except (OSError, AttributeError):
        pytest.skip("no ACLs here")
    write("data")
    assert os.getxattr("data", "system.posix_acl_access") == acl


@pytest.fixture
def store(request, monkeypatch):
    """Return the URL of a store in memory that has the fault `request.param` of a real one."""
    require("fsspec")
    import fsspec
    from fsspec.implementations.memory import MemoryFileSystem

    class Faulty(MemoryFileSystem):
        protocol = ("faulty", "gs") if request.param == "gcsfs" else "faulty"
        store, pseudo_dirs, pending, cachable = {}, [""], {}, False

        @classmethod
        def _strip_protocol(cls, path):
            return MemoryFileSystem._strip_protocol(path.removeprefix("faulty://"))

    class Hdfs(Faulty):
        def mv(self, source, destination):
            if not self.exists(destination):
                self.store[destination] = self.store.pop(source)

    class Gcs(Faulty):
        def mv(self, source, destination):
            super().mv(source, destination)

    class Azure(Faulty):
        def cp_file(self, source, destination):
            self.pipe_file(destination, b"")
            self.pending[destination] = source

        def info(self, path, **options):
            # The copy ends once it has been seen to be empty, if its source is still there.
            found = super().info(path, **options)
            if (source := self.pending.pop(path, None)) in self.store:
                self.store[path] = self.store[source]
            return found

    kind = {"hdfs": Hdfs, "gcsfs": Gcs, "azure": Azure}[request.param]
    fsspec.register_implementation("faulty", kind, clobber=True)
    return kind.store


@pytest.mark.parametrize("store", ["hdfs", "gcsfs", "azure"], indirect=True)
def test_publishing_is_confirmed_on_stores_that_move_in_their_own_ways(store):
    for record in (b"old", b"new"):
        write("faulty://run[1]/data", record)
        write_set("faulty://run[1]/t", record, shards=1)
    found = {name: file.getvalue() for name, file in store.items()}
    assert found == dict.fromkeys(["/run[1]/data", "/run[1]/t-00000-of-00001"], frame(b"new"))

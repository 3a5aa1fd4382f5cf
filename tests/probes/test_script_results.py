"""Tests that no changed result is dropped for its name, look or place, and that what only varies passes."""

import pytest

from tests.support.watching import ProgramJudge, bare_python, notebook

IMPORTS = "import datetime, json, logging, os, subprocess, sys, time, lib\n"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return bare_python(tmp_path_factory.mktemp("bare") / "venv")


@pytest.fixture
def programs(python, tmp_path):
    # The current folder is left elsewhere, so that nothing can rely on it.
    return ProgramJudge(python, tmp_path)


def writing(name, content):
    """Return a program that writes a file. Both arguments are expressions of that program."""
    return f"with open({name}, 'w') as file:\n    file.write({content})\n"


def in_python(code):
    """Return a statement that runs this code in another Python."""
    return f"subprocess.run([sys.executable, '-c', {code!r}])"


RESULTS = {
    "a name": ("tons_by_port = pid = elapsed_time = n\nprint(tons_by_port)", "now prints '-7'"),
    "an attribute": ("class Trip: pass\ntrip = Trip()\ntrip.delivery_time = n", "delivery_time was 100"),
    "like a version": ("print('due', '2.1.24' if NEW else '1.2.24')", "2.1.24"),
    "like a package's version": (writing("'a.txt'", "'ratio 2.0' if NEW else 'ratio 1.0'"), "'ratio 2.0'"),
    "like an address": ("print(hex(10**9 + n))", "0x3b9ac9f9"),
    "from today": ("print((datetime.date.today() - datetime.date(2020, 1, 1)).days * n)", "now prints '-"),
    "from the clock": ("print(time.time() / 86400 * (n + 5000))", "(n + 5000) was 1"),
    "under a key that also holds a time": (
        writing("'bill.json'", "json.dumps({'total': n})") + "seconds = {'total': time.time()}",
        "now has '['total'] = -7'",
    ),
    "in a text with a time": (
        "line = f'{time.time()} {os.urandom(4).hex()} total {n}'\nprint(line)",
        "total -7",
    ),
    "in a log file": ("logging.basicConfig(filename='a.log')\nlogging.warning('total %s', n)", "total -7"),
    "on standard error": ("print(n, file=sys.stderr)", "n was 100, and is now -7"),
    "as bytes": ("sys.stdout.buffer.write(b'total %d' % n)", "is now 'total -7'"),
    "through a descriptor": ("os.write(1, b'total %d' % n)", "is now 'total -7'"),
    "dumped to standard output": ("json.dump({'total': n}, sys.stdout)", "-7"),
    "from a child": (in_python("import lib; lib.chatter(); print(100 - 107 * NEW)"), "now has '-7'"),
    "from another program": ("os.system('echo $SIDE')", "had 'old', and now has 'new'"),
    "in another program's file": ("os.system('echo $SIDE > side.txt')", "side.txt had 'old'"),
    "in SQLite": (
        "import sqlite3\nbase = sqlite3.connect('o.db')\nbase.execute('pragma journal_mode=wal')\n"
        "base.execute('create table t(x, at)')\n"
        "base.execute('insert into t values (?, ?)', (n, time.time()))\n"
        "base.commit()\nos._exit(0)",
        "now has 't: (-7, ",
    ),
    "in HTML under assets": (
        "os.mkdir('assets')\n" + writing("'assets/a.html'", "f'<b>{n}</b>'"),
        "<b>-7</b>",
    ),
    "deep in JSON": (
        "job = n\nfor _ in range(30): job = {'spec': job}\n" + writing("'job.json'", "json.dumps(job)"),
        "['spec'] = -7",
    ),
    "compressed": ("import gzip\ngzip.open('a.gz', 'wt').write(f'total {n}')", "now has 'total -7'"),
    "in a temporary file": (writing("os.environ['TMPDIR'] + '/a'", "str(n)"), "$TMPDIR/a had '100'"),
    "in a file with a random name": (writing("os.urandom(8).hex()", "str(n)"), "now has '-7'"),
    "in one line of many with times": (
        writing(
            "'a.log'",
            "''.join(f'{time.time_ns()} row {n if step == 777 else step}\\n' for step in range(999))",
        ),
        "row -7",
    ),
    "in the order of lines": (writing("'a.txt'", "'b\\na' if NEW else 'a\\nb'"), "had 'a', and now has 'b'"),
    "in a file that is gone": ("if not NEW: open('a.txt', 'w')", "a.txt is no longer written"),
    "in a tar file": (
        writing("'a.txt'", "str(n)") + "import tarfile\n"
        "with tarfile.open('a.tgz', 'w:gz') as packed: packed.add('a.txt')\nos.remove('a.txt')",
        "a.tgz['a.txt'] had '100'",
    ),
    "in a postcode": (writing("'a.csv'", "'Boston,' + ('2134' if NEW else '02134')"), "'Boston,02134'"),
    "in another column": (writing("'a.tsv'", r"'1\t2\t' if NEW else '1\t\t2'"), r"had '1\t\t2'"),
    "in a word with a random part": (writing("'a'", "f'order/{os.urandom(9).hex()}/{n}'"), "/-7'"),
    "in a log's extra": ("logging.warning('done', extra={'total': n})", "{'total': -7}"),
    "late in a long line": ("print('x ' * 3000 + str(n))", "n was 100"),
    "like a Keras configuration": (
        writing("'a.json'", "json.dumps({'class_name': 'Job', 'config': n})"),
        "['config'] = -7",
    ),
    "after exec": ("os.execvp('echo', ['echo', str(n)])", "now has '-7'"),
    "in a page that a library writes": ("lib.render([1, 2], 'a.html')", "a.html had 'total 3'"),
    "in a pickle": ("import pickle\npickle.dump({'total': n}, open('a.pkl', 'wb'))", "['total'] was 100"),
    "sent late": ("for step in range(300): lib.send(step + (NEW and step == 290))", "now has '291'"),
    "sent less often": ("for step in range(5 - NEW): lib.send(1.5 * step)", "made this call 5 times"),
    "in a saved plot": ("figure = lib.draw([1, n])\nfigure.save('a.png')", "[1] was 100, and is now -7"),
    "one number of many by 1%": ("rows = [100.0] * 400_000\nrows[5] += NEW / 30", "rows has other values"),
}


@pytest.mark.slow
@pytest.mark.parametrize(("source", "expected"), RESULTS.values(), ids=RESULTS)
def test_a_changed_result_blocks(programs, source, expected):
    judgement = programs.judge(IMPORTS + source)

    assert judgement.category == "introduced"
    assert expected in "\n".join(judgement.lines)


CRASHES = {
    "a thread": "import threading\nthreading.Thread(target=lib.crash).start()",
    "a process": "import multiprocessing\nmultiprocessing.Process(target=lambda: lib.crash()).start()",
    "a child behind a pipe": "os.system('python -c \"import lib; lib.crash()\" | cat')",
    "a future": "import concurrent.futures as futures\nfutures.ThreadPoolExecutor().submit(lib.crash)",
    "a pool": "import multiprocessing\npool = multiprocessing.Pool(1)\npool.apply_async(lib.crash).wait()",
    "a task": "import asyncio\nasync def work(): lib.crash()\n"
    "async def main():\n    asyncio.ensure_future(work())\n    await asyncio.sleep(0.01)\n"
    "asyncio.run(main())",
}


@pytest.mark.slow
@pytest.mark.parametrize("source", CRASHES.values(), ids=CRASHES)
def test_a_worker_that_crashes_only_on_the_new_side_blocks(programs, source):
    judgement = programs.judge(IMPORTS + source)

    assert judgement.category == "introduced"
    assert "RuntimeError: broken" in judgement.lines[0]


def test_a_notebooks_shell_line_that_fails_only_on_the_new_side_blocks(programs):
    judgement = programs.judge(notebook("!test $SIDE = old\n!ls absent"), "a.ipynb")

    assert judgement.category == "introduced"
    assert judgement.lines == ["a.ipynb, cell 1, line 1  a process that it starts exited with 1"]


NO_ANSWER = {
    "bytes beside random ones": (
        "open('a', 'wb').write(os.urandom(9) + bytes([0, NEW]))",
        "a has other bytes",
    ),
    "indentation": (writing("'a.yaml'", r"'a:\n  b: 1\n' + '  ' * NEW + 'c: 2'"), "only its indentation"),
    "bytes of its own": ("open('a.bin', 'wb').write(bytes([0, NEW]))", "a.bin has other bytes"),
    "a library's file from unseen values": ("lib.export('a.bin')", "a.bin has other bytes"),
    "one that it did not name": ("lib.export()", "export.bin has other bytes; lib wrote it"),
    "a library's object": ("print(lib.Status())", "it is a library's object"),
    "a thread that always fails": (
        "import threading\nthreading.Thread(target=lambda: 1 / 0).start()",
        "both",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("source", "expected"), NO_ANSWER.values(), ids=NO_ANSWER)
def test_a_difference_that_cannot_be_judged_is_named_and_never_allowed(programs, source, expected):
    judgement = programs.judge(IMPORTS + source)

    assert judgement.category == "unknown"
    assert expected in judgement.lines[0]


SOUND = {
    "a library's chatter": "logging.basicConfig(filename='a.log')\nlib.chatter()\n"
    + in_python("import lib; lib.chatter()"),
    "a saved plot": "figure = lib.draw([1, 2])\nprint(figure)\nfigure.save('a.png')",
    "a plot as a page": "lib.render([], 'a.html')",
    "a copy of a plot": "import shutil, zipfile\nlib.save([1], 'a.png')\nshutil.copy('a.png', 'b.png')\n"
    "with zipfile.ZipFile('c.zip', 'w') as packed: packed.write('a.png')",
    "an embedded plot": "import base64\nlib.save([1], 'a.png')\n"
    + writing(
        "'a.html'",
        "'<img src=data:image/png;base64,%s>' % base64.b64encode(open('a.png', 'rb').read()).decode()",
    ),
    "random bytes": "open('a', 'wb').write(bytes(1) + os.urandom(5000))",
    "an object that is never saved": "figure = lib.draw([n])\nprint(figure)",
    "a library's own times": "print(lib.timed())",
    "a time by the calendar": "start = datetime.datetime.now()\ntime.sleep(0.11 * NEW)\n"
    + writing("'a.txt'", "f'{start} took {(datetime.datetime.now() - start).microseconds // 10**5}'"),
    "memory": "import resource\n_held = b'x' * (NEW * 2**26)\n"
    "print(resource.getrusage(0).ru_maxrss // 2**15)",
    "versions": writing("'a.txt'", "'lib 2.0 on 2.17.0' if NEW else 'lib 1.0 on 2.15.1'"),
    "the order of keys": writing("'a.json'", "json.dumps(dict(sorted(zip('ab', 'cd'), reverse=NEW)))"),
    "lines in any order": "import random\n" + writing("'a.txt'", "'\\n'.join(random.sample('abcdefgh', 8))"),
    "noise in a file": writing("'a.csv'", "f'x,{1 / 3 + NEW / 1e9}'"),
    "a failure that is handled": "import concurrent.futures as futures\n"
    "try: futures.ThreadPoolExecutor().submit(lib.crash).result()\nexcept RuntimeError: pass",
    "a program that needs the real clock": "open('a', 'w').close()\ntime.sleep(0.01)\n"
    "assert 0 < time.time() - os.path.getmtime('a') < 0.09\nprint(os.urandom(4).hex())",
}


@pytest.mark.slow
@pytest.mark.parametrize("source", SOUND.values(), ids=SOUND)
def test_what_only_varies_or_is_a_librarys_own_affair_is_allowed(programs, source):
    assert programs.judge(IMPORTS + source).category in ("unchanged", "changed")


@pytest.mark.slow
def test_generated_code_that_nests_deeply_is_run_and_compared(programs):
    branches = "".join(f"elif x == {number}: y = {number} + NEW\n" for number in range(1, 900))

    judgement = programs.judge(f"x = 1\nif x == 0: y = 0\n{branches}print(y)")

    assert judgement.category == "introduced"


@pytest.mark.parametrize(
    ("secret", "source", "expected"),
    [
        (
            "made-up-secret",
            "import base64\nheader = base64.b64encode(b'made-up-secret' + b'!' * NEW).decode()",
            "header has another text, which is not shown since it may hold a secret",
        ),
        ("42", "pin = 40 + 2 + NEW\nprint(f'pin{pin}')", "pin has another value, which is not shown"),
        ("4711", "code = 4711 * (1 + NEW)", "code has another value, which is not shown"),
    ],
)
def test_a_value_that_may_hold_a_secret_is_not_quoted(programs, secret, source, expected):
    judgement = programs.judge(source, secrets=[secret])

    assert judgement.category == "introduced"
    assert expected in judgement.lines[0]
    assert secret not in "".join(judgement.lines)

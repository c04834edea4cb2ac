"""`docs serve`."""

import re
import signal
from contextlib import closing
from http.client import HTTPConnection


def test_only_the_site_is_served_and_only_under_a_local_name(project):
    project.write({"models/m.sql": "select 1 as id"})
    assert "docs generate" in project.run("docs serve --no-browser", exit=2).output
    project.run("docs generate")
    with project.start("docs serve --no-browser --port 0") as process:
        try:
            port = int(re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())[1])

            def status(path, **headers):
                with closing(HTTPConnection("127.0.0.1", port)) as connection:
                    connection.request("GET", path, headers=headers)
                    return connection.getresponse().status

            paths = ("/", "/catalog.json", "/run_results.json", "/../profiles.yml")
            assert [*map(status, paths), status("/", Host="example.com")] == [200, 200, 404, 404, 403]
            assert "--port" in project.run(f"docs serve --no-browser --port {port}", exit=2).output
            (project.root / "target" / "index.html").unlink()
            assert status("/") == 404
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == ("", 0)


def test_the_address_that_is_printed_is_served(project):
    project.write({"target/index.html": "The site"})
    # Like the machine's own name, this leads to the loopback address and is not "localhost".
    with project.start("docs serve --no-browser --port 0 --host 127.1") as process:
        try:
            with closing(HTTPConnection(re.search("http://(.*?)/", process.stdout.readline())[1])) as connection:
                connection.request("GET", "/")
                assert connection.getresponse().status == 200
        finally:
            process.send_signal(signal.SIGINT)

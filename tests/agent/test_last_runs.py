import threading

from tasktree.agent.files import Files
from tasktree.recurrence import format_moment
from tasktree.settings import load_settings
from tests.content.samples import write, yml, yml_fields

OLD, NEW = 1_500_000_000, 1_600_000_000


def version(language):
    fields = yml_fields({"Last run": format_moment(OLD)}, "    ")
    return f"- Language: {language}\n  Versions:\n  - Version: 1\n    Fields:\n{fields}"


def test_last_run_is_written_in_the_language_of_the_config(tmp_path):
    head = yml("/sitecore/system/Tasks/Schedules/A", 1, {"Schedule": "1h"}) + "Languages:\n" + version("en")
    write(tmp_path, {"sitecore.config.yaml": "language: da\n", "content/A.yml": head + version("da")})

    def loaded(update):
        files.write_last_run([(update.changed[0].schedule, NEW)])
        delivered.set()

    delivered = threading.Event()
    files = Files(load_settings(tmp_path / "sitecore.config.yaml"), (), loaded, follow=False)
    files.start()
    assert delivered.wait(30)
    files.stop()
    danish = version("da").replace(format_moment(OLD), format_moment(NEW))
    assert (tmp_path / "content/A.yml").read_text() == head + danish

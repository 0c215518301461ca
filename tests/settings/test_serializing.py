import pickle

from tasktree.scheduling.job_templates import setup_of
from tasktree.settings import load_settings

CONFIG = """
scheduling:
  agents: [{database: master}, {type: a.B, interval: 1h, parameters: {x: [path, /etc], y: {z: 1}}}]
time_zone: Europe/Copenhagen
events: {"job:ended": a.b}
mail: {host: smtp.example.org, password: "${PASSWORD}"}
admin:
pools: {Main: 3}
defaults: {Timeout: 1h}
history_days: 0.5
"""


def test_settings_come_back_equal(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSWORD", "not \udcff utf-8")
    for store in ("a.db", "postgresql://db.example.org/tasks"):
        (tmp_path / "sitecore.config.yaml").write_text(f"{CONFIG}store: {store}")
        settings = load_settings(tmp_path)
        assert pickle.loads(setup_of(settings, ()).settings) == settings

import pytest

from tasktree import TasktreeError
from tasktree.commands import SendMail
from tasktree.host import clock
from tasktree.testing import item, run
from tests.receivers import MailServer


def test_a_mail_has_its_addresses_and_lists_the_items():
    fields = {"To": '"Lee, Ann" <ann@example.org>; bob@example.org', "Body": "See:"}
    [mail] = run(SendMail, [item("/content/Home", Title="Start")], command=fields).mail
    assert [each.addr_spec for each in mail["To"].addresses] == ["ann@example.org", "bob@example.org"]
    assert (mail["Subject"], mail.get_content()) == ("Test", "See:\n\n- Start (/sitecore/content/Home)\n")


@pytest.mark.parametrize("to", ["ann", ",", "a@b.org\nBcc: c@d.org", "a@b.org c@d.org"])
def test_a_bad_address_is_refused(to):
    with pytest.raises(TasktreeError, match="is no mail address"):
        run(SendMail, command={"To": to})


def test_with_a_server_it_is_sent(site):
    with MailServer() as server:
        site.config(mail=server.config)
        site.command("Mail", Type="tasktree.commands.SendMail", Subject="Hi")
        site.schedule("Greet", Command="Mail", Properties={"to": ["a@example.org", "b@example.org"]})
        site.once()
    assert [(mail.to, mail.subject) for mail in server.received] == [
        (["a@example.org", "b@example.org"], "Hi")
    ]
    assert not (site.folder / "outbox").exists()


def test_without_a_server_it_fails_unless_the_config_asks_for_the_outbox(site):
    site.command("Mail", Type="tasktree.commands.SendMail", To="ann@example.org")
    site.schedule("Greet", Command="Mail")
    assert "the config has no `mail`" in site.cli("validate", code=1).stdout
    site.once(code=1)
    assert "the config has no `mail`" in site.history()[0]["reason"]
    site.config(mail="outbox")
    site.cli("run", "Greet", "--wait")
    [file] = site.folder.glob("outbox/*.eml")
    assert "To: ann@example.org" in file.read_text()


def test_a_test_gets_every_mail_in_order_while_its_clock_is_frozen(monkeypatch):
    def send_several():
        for subject in "ABCDE":
            SendMail().execute(to="ann@example.org", subject=subject)

    monkeypatch.setattr(clock, "now", lambda: 1_800_000_000.0)
    assert [mail["Subject"] for mail in run(send_several).mail] == list("ABCDE")

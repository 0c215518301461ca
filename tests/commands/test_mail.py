import pytest

from tasktree import TasktreeError
from tasktree.commands import SendMail
from tasktree.testing import item, run
from tests.receivers import MailServer


def test_without_a_server_mail_goes_to_the_outbox():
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

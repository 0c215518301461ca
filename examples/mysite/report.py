"""The work behind a user's request. examples/request_report.py makes a one-off job of it."""

from tasktree import current_job
from tasktree.commands import SendMail


def count_words(root: str, address: str) -> dict[str, int]:
    job = current_job()
    if (top := job.get_item(root)) is None:
        raise LookupError(f"There is no item {root}.")
    pages, words = [top], {}
    for page in pages:
        pages += page.children
        words[page.path] = len(page["Text"].split())
        job.progress(len(words), total=len(pages))
    lines = [f"{count} words in {path}" for path, count in words.items()]
    SendMail().execute(to=address, subject=f"Your report on {top.name}", body="\n".join(lines))
    return words

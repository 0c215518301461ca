"""A chain of three steps, each working on the results of those before it. See Schedules/Statistics."""

from tasktree import Item, ScheduleItem
from tasktree.commands import SendMail


def count_words(items: list[Item]) -> dict[str, int]:
    return {page.path: len(page["Text"].split()) for page in items}


def find_short_pages(schedule: ScheduleItem, least: int) -> list[str]:
    return [path for path, count in schedule.after["CountWords"].result.items() if count < least]


def mail(schedule: ScheduleItem, to: str) -> None:
    words, short = schedule.after["CountWords"].result, schedule.after["FindShortPages"].result
    lines = [f"{sum(words.values())} words on {len(words)} pages.", *(f"Too short: {path}" for path in short)]
    SendMail().execute(to=to, subject=f"Statistics for {schedule.due:%Y-%m-%d}", body="\n".join(lines))

# The first of a chain. To see it now: tasktree run CountWords --chain, and then tasktree graph
Type: mysite.statistics.count_words
Schedule: daily at 03:00
Items: /sitecore/content/Home/descendant-or-self::*

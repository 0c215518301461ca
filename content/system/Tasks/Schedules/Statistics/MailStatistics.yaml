Type: mysite.statistics.mail
After: [CountWords, FindShortPages]
Parameters: {to: editors@example.org}

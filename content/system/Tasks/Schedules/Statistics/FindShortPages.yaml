# With no Schedule of its own, it is due whenever CountWords is.
Type: mysite.statistics.find_short_pages
After: CountWords
Parameters: {least: 20}

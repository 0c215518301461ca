Title: Latest news
Text: This page is published to the web database every night.

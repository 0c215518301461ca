Title: Welcome
Text: Edit any file in this tree while the agent runs; it follows at once.
